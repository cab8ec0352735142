// A backward dataflow analysis finds the directions in which each value is needed. Then lanes are allocated as
// registers are: directions that are wanted together go to different ones.
#include <cmath>
#include <ranges>
#include <unordered_map>

#include "src/cpu/elementwise.hpp"
#include "src/graph/work.hpp"
#include "transforms/directions/sweep.hpp"

namespace lamina::detail {
namespace {

// Each vector has its own copy of the code, so skipping must save a good share of the work.
constexpr double max_share_of_work = 0.7;

// For each node, the directions in which a result is both live and needed.
std::vector<DirectionSet> wanted_directions(const DirectionSweep& sweep) {
  const Graph& graph = sweep.graph;
  std::vector<DirectionSet> needed(graph.variables.size());
  for (const Var output : graph.outputs) needed[output] = sweep.all();
  std::vector<DirectionSet> wanted(graph.nodes.size());
  for (std::size_t i = graph.nodes.size(); i-- > 0;) {
    const Node& node = graph.nodes[i];
    DirectionSet own = node.output_count == 0 ? sweep.all() : DirectionSet();
    for (const Var result : node.results()) own |= needed[result];
    wanted[i] = node.output_count == 0 ? own : own & sweep.values[node.first_output].live;
    for (std::size_t k = 0; k < node.inputs.size(); ++k)
      needed[node.inputs[k]] |=
          k == 1 && is_one_of<Select>(node.primitive) ? own & sweep.values[node.inputs[0]].live : own;
  }
  return wanted;
}

// The nodes that want one set of directions.
struct Demand {
  DirectionSet wanted;
  double work = 0;
};

std::vector<Demand> demands_of(const Graph& graph, const std::vector<DirectionSet>& wanted) {
  std::vector<Demand> demands;
  std::unordered_map<DirectionSet, std::size_t> numbers;
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    const auto [entry, is_new] = numbers.try_emplace(wanted[i], demands.size());
    if (is_new) demands.push_back({wanted[i]});
    demands[entry->second].work += work_of(graph, graph.nodes[i]);
  }
  return demands;
}

double shared_count(const DirectionSet& a, const DirectionSet& b) { return static_cast<double>((a & b).count()); }

// Greedily, from the most wanted direction on: each takes the lane whose directions it least often meets. A meeting
// counts most in a small set, which might have fitted in one vector.
std::vector<DirectionSet> allocated_lanes(std::int64_t size, const std::vector<Demand>& demands) {
  std::vector<std::pair<double, std::int64_t>> order;
  for (std::int64_t d = 0; d < size; ++d) {
    double work = 0;
    for (const Demand& demand : demands) work += demand.wanted[d] ? demand.work : 0;
    order.emplace_back(-work, d);
  }
  std::ranges::sort(order);
  std::vector<DirectionSet> lanes(direction_lanes());
  for (const std::int64_t d : std::views::values(order)) {
    const auto crowding = [&](const DirectionSet& lane) {
      double total = 0;
      for (const auto& [wanted, work] : demands) {
        if (!wanted[d]) continue;
        const double fair = std::ceil(shared_count(wanted, wanted) / static_cast<double>(lanes.size()));
        total += work * std::pow(shared_count(wanted, lane) / fair, 4);
      }
      return total;
    };
    std::ranges::min_element(lanes, {}, crowding)->set(d);
  }
  return lanes;
}

}  // namespace

std::int64_t direction_lanes() {
  return std::max<std::int64_t>(host::vector_bytes() / std::int64_t{sizeof(double)}, 4);
}

LanePlan plan_lanes(const DirectionSweep& sweep) {
  LanePlan plan{{}, wanted_directions(sweep)};
  const std::vector<Demand> demands = demands_of(sweep.graph, plan.wanted);
  plan.lanes = allocated_lanes(sweep.size, demands);
  double whole = 0;
  double kept = 0;
  for (const Demand& demand : demands) {
    double vectors = 0;
    for (const DirectionSet& lane : plan.lanes) vectors = std::max(vectors, shared_count(lane, demand.wanted));
    kept += demand.work * vectors;
    whole += demand.work * std::ceil(static_cast<double>(sweep.size) / static_cast<double>(plan.lanes.size()));
  }
  if (kept < max_share_of_work * whole) return plan;

  plan.lanes.clear();
  for (std::int64_t d = 0; d < sweep.size; ++d) plan.lanes.push_back(DirectionSet().set(d));
  std::ranges::fill(plan.wanted, sweep.all());
  return plan;
}

}  // namespace lamina::detail
