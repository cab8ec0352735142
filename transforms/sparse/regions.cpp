// A region is a set of nodes whose results all have a dim for the elements, and that move or sum nothing along it.
#include "transforms/sparse/regions.hpp"

#include <map>
#include <numeric>
#include <range/v3/view/enumerate.hpp>
#include <ranges>

#include "src/core/dtypes.hpp"
#include "src/graph/dataflow.hpp"
#include "src/graph/work.hpp"
#include "transforms/control/bodies.hpp"
#include "transforms/provenance/origins.hpp"
#include "transforms/provenance/roots.hpp"

namespace lamina::detail::sparse {
namespace {

// Fewer elements cannot be told from the dims inside one, and a colouring serves them well.
constexpr std::int64_t min_elements = 17;
// Of the inputs and the outputs of one element, and of a tensor that the elements share.
constexpr std::int64_t max_numbers_per_element = 1024, max_shared_numbers = 64;
// A region with less work than this for each number that crosses its edge, and no gather, is a stencil; see
// picking.hpp.
constexpr double min_work_per_crossing = 2;
// A smaller share of the work stays with the colouring, as do the many sizes of a graph that is made of small parts.
constexpr double min_share_of_work = 1.0 / 256;

// The dims along which a node moves or combines elements, by their extents.
IntList mixed_extents(const Graph& graph, const Node& node) {
  const auto shape = [&](std::size_t i) -> const Shape& { return graph.type(node.inputs[i]).shape; };
  return std::visit(
      [&]<class P>(const P& op) -> IntList {
        if constexpr (OneOf<P, Gather, Scatter>) {
          return inserted(sublist(shape(1), op.batch_rank), 0, shape(0)[op.axis]);
        } else if constexpr (OneOf<P, SliceAxis, Concat, Cumulative, Recurrence>) {
          auto extents = list_of<IntList>(node.inputs, [&](Var input) { return graph.type(input).shape[op.axis]; });
          if (const Shape& result = graph.type(node.first_output).shape; result.size() == shape(0).size())
            extents.push_back(result[op.axis]);
          return extents;
        } else if constexpr (std::same_as<P, Assemble>) {
          IntList extents;
          for (const Region& region : op.regions)
            for (const auto& [dim, span] : ranges::views::enumerate(region))
              if (span.size != op.shape[dim]) extents = joined(extents, IntList{span.size, op.shape[dim]});
          return extents;
        } else if constexpr (std::same_as<P, Reduce>) {
          return picked(shape(0), op.axes);
        } else if constexpr (std::same_as<P, MatMul>) {
          return {shape(0).back()};
        } else if constexpr (std::same_as<P, Scan>) {
          return op.carries > 0 ? IntList{op.length} : IntList();
        } else {
          return {};
        }
      },
      node.primitive);
}

class RegionFinder {
 public:
  RegionFinder(const Graph& graph, std::size_t differentiated)
      : graph_(graph), varies_(graph.variables.size()), is_gathered_(varies_), is_part_(varies_) {
    for (const Var input : part_of(graph.inputs, 0, differentiated)) varies_[input] = true;
    for (const Node& node : graph.nodes) {
      if (!any_in(varies_, node.inputs) || signature_of(node.primitive).linearity == Linearity::Constant) continue;
      nodes_.push_back(&node);
      work_ += work_of(graph, node);
      for (const Var result : node.results()) {
        varies_[result] = is_floating(graph.type(result).dtype);
        is_gathered_[result] = is_one_of<Gather>(node.primitive) || any_in(is_gathered_, node.inputs);
        is_part_[result] = makes_multiple_of_root(node.primitive, facts_at(is_part_, node.inputs));
      }
    }
  }

  // The heaviest go first, and then whichever others neither feed them nor are fed by them.
  std::vector<ElementRegion> run() const {
    std::vector<Candidate> candidates;
    for (const std::int64_t count : likely_counts())
      for (const Nodes& nodes : generations(count))
        if (std::optional<Candidate> candidate = candidate_of(count, nodes))
          candidates.push_back(std::move(*candidate));
    std::ranges::sort(candidates, std::greater(), [](const Candidate& x) { return x.region.work; });

    std::vector<const Candidate*> chosen;
    double covered = 0;
    for (const Candidate& candidate : candidates) {
      const auto meets = [&](const Candidate* other) { return feeds(candidate, *other) || feeds(*other, candidate); };
      if (std::ranges::any_of(chosen, meets)) continue;
      chosen.push_back(&candidate);
      covered += candidate.region.work;
    }
    // What is made of a decomposition may be smooth only as a whole, which no cut may part.
    const auto is_left_decomposition = [&](const Node* node) {
      return decomposes(node->primitive) && std::ranges::none_of(chosen, [&](const Candidate* each) -> bool {
               return each->is_inside[node->first_output];
             });
    };
    const bool gathers = std::ranges::any_of(chosen, [](const Candidate* each) { return each->region.is_gathered; });
    if ((!gathers && 2 * covered < work_) || std::ranges::any_of(nodes_, is_left_decomposition)) return {};
    return list_of<std::vector<ElementRegion>>(chosen, &Candidate::region);
  }

 private:
  using Nodes = std::vector<const Node*>;

  // The flags are by variable.
  struct Candidate {
    ElementRegion region;
    Flags is_inside, is_downstream;
  };

  static bool any_in(const Flags& flags, std::span<const Var> vars) {
    return std::ranges::any_of(vars, [&](Var var) -> bool { return flags[var]; });
  }
  const Shape& shape(Var var) const { return graph_.type(var).shape; }
  Vars varying(std::span<const Var> vars) const {
    Vars some;
    std::ranges::copy_if(vars, std::back_inserter(some), [&](Var var) -> bool { return varies_[var]; });
    return some;
  }
  static bool holds(const IntList& extents, std::int64_t count) {
    return std::ranges::any_of(extents, [&](std::int64_t extent) { return extent > 0 && extent % count == 0; });
  }
  std::optional<std::int64_t> axis_of(Var var, std::int64_t count) const {
    const auto* found = std::ranges::find(shape(var), count);
    return found != shape(var).end() ? std::optional(found - shape(var).begin()) : none;
  }
  bool is_small(Var var) const { return numel_of(shape(var)) <= max_shared_numbers; }

  // The extents that enough of the work has.
  IntList likely_counts() const {
    std::map<std::int64_t, double> works;
    for (const Node* node : nodes_)
      for (const Var result : node->results())
        for (const std::int64_t extent : shape(result)) works[extent] += work_of(graph_, *node);
    IntList counts;
    for (const auto& [count, work] : works)
      if (count >= min_elements && work >= min_share_of_work * work_) counts.push_back(count);
    return counts;
  }

  // The nodes that keep the elements apart, by how often the way to them has left such nodes and come back. Inside a
  // region, the dim of the elements may be merged with others.
  std::vector<Nodes> generations(std::int64_t count) const {
    std::vector<Nodes> all;
    Flags is_inside(varies_.size());
    std::vector<std::size_t> generation(varies_.size());
    for (const Node* node : nodes_) {
      const Vars operands = varying(node->inputs);
      const Vars results = varying(node->results());
      const auto can_enter = [&](Var var) {
        return is_inside[var] || axis_of(var, count) || (is_small(var) && !holds(shape(var), count));
      };
      const bool belongs = !results.empty() &&
                           std::ranges::all_of(results, [&](Var var) { return holds(shape(var), count); }) &&
                           std::ranges::all_of(operands, can_enter) && !holds(mixed_extents(graph_, *node), count);
      std::size_t own = 0;
      for (const Var var : operands) own = std::max(own, generation[var] + (is_inside[var] && !belongs ? 1 : 0));
      for (const Var var : results) generation[var] = own, is_inside[var] = belongs;
      if (!belongs) continue;
      all.resize(std::max(all.size(), own + 1));
      all[own].push_back(node);
    }
    return all;
  }

  // Leaves out the last nodes that merge the dim of the elements, and takes in the small ones that make what the
  // elements share, so that a step of T / n and its half are one direction.
  Flags settled_members(std::int64_t count, const Nodes& nodes) const {
    Flags is_inside(varies_.size());
    for (const Node* node : nodes)
      for (const Var result : varying(node->results())) is_inside[result] = true;
    Flags is_read_inside(varies_.size());
    Flags is_read_outside(varies_.size());
    for (const Var output : graph_.outputs) is_read_outside[output] = true;
    for (const Node* node : std::views::reverse(nodes_)) {
      const Vars results = varying(node->results());
      const auto cannot_leave = [&](Var var) { return is_read_outside[var] && !axis_of(var, count); };
      const bool makes_shared =
          any_in(is_read_inside, results) && !holds(shape(results[0]), count) &&
          !is_one_of<SliceAxis, Gather>(node->primitive) && bodies_of(node->primitive).empty() &&
          std::ranges::all_of(chain(varying(node->inputs), results), [&](Var var) { return is_small(var); });
      const bool stays = (makes_shared || any_in(is_inside, results)) && std::ranges::none_of(results, cannot_leave);
      for (const Var result : results) is_inside[result] = stays;
      for (const Var input : node->inputs) (stays ? is_read_inside : is_read_outside)[input] = true;
    }
    return is_inside;
  }

  std::optional<Candidate> candidate_of(std::int64_t count, const Nodes& nodes) const {
    double work = 0;
    for (const Node* node : nodes) work += work_of(graph_, *node);
    if (work == 0 || work < min_share_of_work * work_) return none;

    Candidate candidate{{.elements = count, .work = work}, settled_members(count, nodes), {}};
    const Flags& is_inside = candidate.is_inside;
    Flags& is_downstream = candidate.is_downstream = is_inside;
    Flags crosses(varies_.size());
    for (const Var output : graph_.outputs) crosses[output] = is_inside[output];
    for (const Node* node : nodes_) {
      const bool is_member = any_in(is_inside, node->results());
      for (const Var input : varying(node->inputs)) crosses[input] = crosses[input] || is_inside[input] != is_member;
      if (any_in(is_downstream, node->inputs))
        for (const Var result : varying(node->results())) is_downstream[result] = true;
    }

    std::int64_t numbers = 0;
    bool& is_gathered = candidate.region.is_gathered;
    for (Var var = 0; var < crosses.size(); ++var) {
      if (!crosses[var]) continue;
      const Cut cut{var, axis_of(var, count)};
      if (!is_inside[var] && (is_downstream[var] || !(cut.axis || is_small(var)))) return none;
      if (is_part_[var] && is_squared(var)) return none;
      (is_inside[var] ? candidate.region.outputs : candidate.region.inputs).push_back(cut);
      numbers += numel_of(shape(var)) / (cut.axis ? count : 1);
      is_gathered = is_gathered || (!is_inside[var] && is_gathered_[var]);
    }
    const bool is_heavy = work >= min_work_per_crossing * static_cast<double>(count * numbers);
    if (candidate.region.outputs.empty() || numbers > max_numbers_per_element || !(is_gathered || is_heavy))
      return none;
    return candidate;
  }

  // Whether a multiple of a root may go on to make a smooth whole, which no cut may part.
  bool is_squared(Var part) const {
    Flags follows(varies_.size());
    follows[part] = true;
    for (const Node* node : nodes_) {
      if (!any_in(follows, node->inputs)) continue;
      if (applies(node->primitive, UnaryFn::Square) || applies(node->primitive, BinaryFn::Pow) ||
          !bodies_of(node->primitive).empty() || count_set(facts_at(is_part_, node->inputs)) > 1)
        return true;
      for (const Var result : node->results()) follows[result] = is_part_[result];
    }
    return false;
  }

  static bool feeds(const Candidate& source, const Candidate& target) {
    return count_set(both(source.is_downstream, target.is_inside)) > 0;
  }

  const Graph& graph_;
  Flags varies_;       // It is floating, and may have a tangent.
  Flags is_gathered_;  // It comes by way of a Gather.
  Flags is_part_;      // It is a multiple of a root.
  Nodes nodes_;        // Those that take a tangent.
  double work_ = 0;
};

}  // namespace

std::vector<ElementRegion> find_element_regions(const Graph& graph, std::size_t differentiated) {
  return RegionFinder(graph, differentiated).run();
}

GraphPtr graph_between(const Graph& graph, const Vars& from, const Vars& held, const Vars& to) {
  Graph cut = graph;
  std::vector<Var> renamed(graph.variables.size());
  std::iota(renamed.begin(), renamed.end(), 0);
  const auto replace = [&](Var var) { return renamed[var] = cut.add_variable(graph.type(var)); };
  const auto first = list_of<Vars>(from, replace);
  cut.inputs = chain(first, graph.inputs, list_of<Vars>(held, replace));
  for (Node& node : cut.nodes)
    for (Var& input : node.inputs) input = renamed[input];
  cut.outputs = list_of<Vars>(to, [&](Var var) { return renamed[var]; });
  return make_graph(input_types(cut), [&](const TensorList& x) { return run_unchecked(cut, x); });
}

}  // namespace lamina::detail::sparse
