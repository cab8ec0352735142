#include "src/graph/gathers.hpp"

#include <map>
#include <range/v3/view/zip.hpp>
#include <ranges>

#include "src/core/dense.hpp"
#include "src/graph/loops.hpp"
#include "src/graph/simplify.hpp"

namespace lamina::detail {
namespace {

// An element at a computed index costs several times as much as one in a vector, so the gathers must read little.
constexpr double max_picked_share = 1.0 / 16;
// Each gather gets its own copy of the code.
constexpr std::size_t max_picks = 8;

// What a gather needs of a variable, seen as [batch, outer, extent, inner]: position index / divisor % extent of the
// third axis, for each of its indices.
struct Pick {
  const Node* gather;
  std::int64_t batch, outer, extent, inner, divisor = 1;

  auto operator<=>(const Pick&) const = default;
};

struct AxisRun {
  std::int64_t first, last;
};

// The axes of a shape that make up the picked one, if some do.
std::optional<AxisRun> run_of(const Pick& pick, const Shape& shape) {
  AxisRun run{0, rank_of(shape)};
  while (run.first < run.last && numel_of(sublist(shape, 0, run.first + 1)) <= pick.outer) ++run.first;
  while (run.first < run.last && numel_of(sublist(shape, run.last - 1)) <= pick.inner) --run.last;
  const bool fits =
      pick.batch == 1 && run.first < run.last && numel_of(sublist(shape, run.first, run.last)) == pick.extent;
  return fits ? std::optional(run) : none;
}

// The shape with `count` positions in place of those of a run. The rank stays, and so do a primitive's axes.
Shape with_run_of(std::int64_t count, Shape shape, AxisRun run) {
  std::fill(shape.begin() + run.first, shape.begin() + run.last, 1);
  shape[run.first] = count;
  return shape;
}

// A node that gives only the picked elements. It takes each operand whole, or else picked and in some shape.
struct PickedNode {
  struct Operand {
    Pick pick;
    Shape shape;
  };

  const Node* node;
  Pick pick;
  Primitive primitive;
  std::vector<std::optional<Operand>> operands;
};

class GatherMover {
 public:
  // Compiled code computes what depends only on a loop's invariants once, so that stays as it is.
  GatherMover(const Graph& graph, std::optional<std::size_t> varying_inputs)
      : source_(graph), varies_(graph.variables.size(), !varying_inputs) {
    for (const Var input : part_of(graph.inputs, 0, varying_inputs.value_or(0))) varies_[input] = true;
    for (const Node& node : graph.nodes)
      if (std::ranges::any_of(node.inputs, [&](Var input) { return varies_[input]; }))
        std::fill_n(varies_.begin() + node.first_output, node.output_count, true);
  }

  std::optional<Graph> run() && {
    plan();
    graph_.variables = source_.variables;
    graph_.inputs = source_.inputs;
    for (Var var = 0; var < source_.variables.size(); ++var) renamed_.push_back(var);
    bool has_changed = false;
    for (const Node& node : source_.nodes) {
      const auto computes = [](const PickedNode& each) { return !is_one_of<Reshape, Broadcast>(each.primitive); };
      if (const auto plan = plans_.find(&node); plan != plans_.end() && std::ranges::any_of(plan->second, computes)) {
        has_changed = true;
        renamed_[node.first_output] = reshaped(compute(plan->second), shape(node.first_output));
        continue;
      }
      const auto operands = list_of<Node::Operands>(node.inputs, [&](Var input) { return renamed_[input]; });
      const Node& copy = graph_.add_node(with_moved_bodies(node.primitive, has_changed), operands);
      std::ranges::copy(copy.results(), renamed_.begin() + node.first_output);
    }
    if (!has_changed) return none;
    return with_outputs(graph_, list_of<Vars>(source_.outputs, [&](Var output) { return renamed_[output]; }));
  }

 private:
  const Shape& shape(Var var) const { return source_.type(var).shape; }
  std::int64_t count_of(const Pick& pick) const { return numel_of(shape(pick.gather->inputs[1])) / pick.batch; }

  Pick own_pick(const Node& gather) const {
    const auto [axis, batch_rank] = std::get<Gather>(gather.primitive);
    const Shape& table = shape(gather.inputs[0]);
    return {&gather, numel_of(sublist(table, 0, batch_rank)), numel_of(sublist(table, batch_rank, axis)), table[axis],
            numel_of(sublist(table, axis + 1))};
  }

  static Primitive with_moved_bodies(const Primitive& primitive, bool& has_changed) {
    if (!is_one_of<Cond, Scan, While, ClosedCall>(primitive)) return primitive;
    std::optional<std::size_t> varying;
    if (const auto* scan = std::get_if<Scan>(&primitive)) varying = scan->carries + scan->sequences;
    if (is_one_of<While>(primitive)) varying = carries_of(primitive);
    return map_graphs(primitive, [&](const Graph& body) {
      std::optional<Graph> moved = GatherMover(body, varying).run();
      has_changed = has_changed || moved.has_value();
      return std::make_shared<const Graph>(std::move(moved).value_or(body));
    });
  }

  // A backward pass, which finds for each gather the nodes that it can move above, from the last.
  void plan() {
    Flags is_whole(source_.variables.size());
    std::map<Var, std::vector<Pick>> picks;
    const auto demand = [&](Var var, const Pick& pick) {
      if (std::ranges::count(picks[var], pick) == 0) picks[var].push_back(pick);
    };
    for (const Var output : source_.outputs) is_whole[output] = true;
    for (const Node& node : std::views::reverse(source_.nodes)) {
      if (is_one_of<Gather>(node.primitive) && numel_of(shape(node.first_output)) > 0 &&
          numel_of(shape(node.inputs[0])) > 0) {
        demand(node.inputs[0], own_pick(node));
        is_whole[node.inputs[1]] = true;
        continue;
      }
      std::vector<PickedNode> copies;
      if (node.output_count == 1 && !is_whole[node.first_output] && varies_[node.first_output])
        copies = picked_copies(node, picks[node.first_output]);
      for (const Var input : copies.empty() ? node.inputs : Node::Operands()) is_whole[input] = true;
      for (PickedNode& copy : copies) {
        for (const auto& [input, operand] : ranges::views::zip(node.inputs, copy.operands))
          if (operand) demand(input, operand->pick);
          else is_whole[input] = true;
        plans_[copy.pick.gather].push_back(std::move(copy));
      }
    }
  }

  // One for each pick, or none if the node is better computed whole.
  std::vector<PickedNode> picked_copies(const Node& node, const std::vector<Pick>& picks) const {
    double share = 0;
    for (const Pick& pick : picks) share += static_cast<double>(count_of(pick)) / static_cast<double>(pick.extent);
    if (picks.size() > max_picks || share > max_picked_share || numel_of(shape(node.first_output)) <= max_small_table)
      return {};
    std::vector<PickedNode> copies;
    for (const Pick& pick : picks) {
      std::optional<PickedNode> copy = picked_copy(node, pick);
      if (!copy) return {};
      copies.push_back(std::move(*copy));
    }
    return copies;
  }

  std::optional<PickedNode> picked_copy(const Node& node, const Pick& pick) const {
    const auto is_empty = [&](Var input) { return numel_of(shape(input)) == 0; };
    if (std::ranges::any_of(node.inputs, is_empty)) return none;
    const std::int64_t count = count_of(pick);
    PickedNode copy{&node, pick, node.primitive, {}};
    if (is_one_of<Unary, Binary, Compare, Select, Fma, Convert, StopGradient, Reshape>(node.primitive)) {
      const Shape flat{pick.batch, pick.outer, count, pick.inner};
      if (auto* reshape = std::get_if<Reshape>(&copy.primitive)) reshape->shape = flat;
      copy.operands.assign(node.inputs.size(), PickedNode::Operand{pick, flat});
      return copy;
    }

    const Shape& result = shape(node.first_output);
    const std::optional<AxisRun> run =
        is_one_of<Broadcast, Reduce, MatMul>(node.primitive) ? run_of(pick, result) : none;
    if (!run) return none;
    const auto along = [&](const Shape& of, AxisRun axes) {
      return PickedNode::Operand{
          {pick.gather, 1, numel_of(sublist(of, 0, axes.first)), numel_of(sublist(of, axes.first, axes.last)),
           numel_of(sublist(of, axes.last)), pick.divisor},
          with_run_of(count, of, axes)};
    };
    const Shape& first = shape(node.inputs[0]);
    if (const auto* reduce = std::get_if<Reduce>(&node.primitive)) {
      const Axes kept = other_axes(reduce->axes, rank_of(first));
      copy.operands = {along(first, {kept[run->first], kept[run->last - 1] + 1})};
      return copy.operands[0]->pick.extent == pick.extent ? std::optional(copy) : none;
    }
    if (auto* broadcast = std::get_if<Broadcast>(&copy.primitive)) {
      // The operand has some consecutive axes of the run, which are some digits of the index.
      const Shape padded = joined(Shape(result.size() - first.size(), 1), first);
      AxisRun own = *run;
      while (own.first < own.last && padded[own.last - 1] == 1) --own.last;
      while (own.first < own.last && padded[own.first] == 1) ++own.first;
      if (sublist(padded, own.first, own.last) != sublist(result, own.first, own.last)) return none;
      broadcast->shape = with_run_of(count, result, *run);
      copy.operands = {along(padded, *run)};
      copy.operands[0]->pick.divisor *= numel_of(sublist(result, own.last, run->last));
      return copy;
    }
    const std::int64_t rows = rank_of(result) - 2;
    const bool has_rows = run->last > rows;
    const bool has_columns = run->last > rows + 1;
    if (has_rows && run->last - run->first > 1) return none;
    copy.operands.resize(2);
    if (!has_columns) copy.operands[0] = along(first, *run);
    if (has_columns || !has_rows) copy.operands[1] = along(shape(node.inputs[1]), *run);
    return copy;
  }

  Var add(const Primitive& primitive, Node::Operands operands) {
    return graph_.add_node(primitive, std::move(operands)).first_output;
  }
  Var reshaped(Var var, const Shape& to) { return graph_.type(var).shape == to ? var : add(Reshape{to}, {var}); }

  Var gathered(Var var, const Pick& pick) {
    const Shape listed{pick.batch, count_of(pick)};
    Var index = reshaped(renamed_[pick.gather->inputs[1]], listed);
    const auto apply = [&](BinaryFn fn, std::int64_t number) {
      const Tensor constant = Dense::splat(listed, int64, number, graph_.type(index).device);
      index = add(Binary{fn}, {index, graph_.add_variable(type_of(constant), constant)});
    };
    if (const std::int64_t whole = own_pick(*pick.gather).extent; pick.extent != whole) {
      apply(BinaryFn::Max, 0);
      apply(BinaryFn::Min, whole - 1);
      apply(BinaryFn::Div, pick.divisor);
      apply(BinaryFn::Fmod, pick.extent);
    }
    return add(Gather{2, 1}, {reshaped(renamed_[var], {pick.batch, pick.outer, pick.extent, pick.inner}), index});
  }

  // Gives the elements that the gather reads.
  Var compute(const std::vector<PickedNode>& plan) {
    std::map<std::pair<Var, Pick>, Var> values;
    Var last = 0;
    for (const PickedNode& copy : std::views::reverse(plan)) {
      Node::Operands operands;
      for (const auto& [input, operand] : ranges::views::zip(copy.node->inputs, copy.operands)) {
        if (!operand) {
          operands.push_back(renamed_[input]);
          continue;
        }
        const auto [value, is_new] = values.try_emplace({input, operand->pick});
        if (is_new) value->second = gathered(input, operand->pick);
        operands.push_back(reshaped(value->second, operand->shape));
      }
      last = values[{copy.node->first_output, copy.pick}] = add(copy.primitive, std::move(operands));
    }
    return last;
  }

  const Graph& source_;
  Flags varies_;
  std::map<const Node*, std::vector<PickedNode>> plans_;  // By gather.
  Graph graph_;
  std::vector<Var> renamed_;
};

}  // namespace

std::optional<Graph> with_gathers_first(const Graph& graph) {
  if (!any_primitive(graph, [](const Primitive& each) { return is_one_of<Gather>(each); })) return none;
  return GatherMover(graph, none).run();
}

}  // namespace lamina::detail
