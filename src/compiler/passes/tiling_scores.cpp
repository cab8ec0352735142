#include "src/compiler/passes/tiling_scores.hpp"

#include "src/compiler/passes/costs.hpp"

namespace lamina::detail::compiler {
namespace {

// Following an axis through the dependence graph takes a walk of the scope, so only the busiest few get one.
constexpr std::size_t max_studied_axes = 8;
// Discounts on an axis's work. The first two break ties: a sum across tiles needs private copies, and what passes from
// one tile loop to the next goes through memory. The last puts the axes that were studied first.
constexpr double summed_share = 0.95;
constexpr double several_loops_share = 0.8;
constexpr double unstudied_share = 0.5;
// A shorter axis gives few tiles, and is worth less in proportion.
constexpr double long_extent = 32;
// Among equals the outermost in memory is best, as its tiles are contiguous. This is small enough to only break ties.
constexpr double bonus_per_log_stride = 1.0 / 1024;

double work_of(const Flow& flow, const Item& item) {
  const auto size = static_cast<double>(flow.size_of(item.axes));
  if (item.compound == no_id) return size * cost_of(item.instruction);
  const auto* nest = std::get_if<Nest>(&flow.compounds[item.compound].step.what);
  return size * (nest != nullptr ? cost_of(flow, *nest) : product_cost);
}

// A result that mixes the tiles of an axis ends a loop over them. Gives the work of the largest loop, less a little for
// each other loop and for each sum across tiles.
double largest_tile_loop(const Flow& flow, const DependenceGraph& dependences, Id scope, Axis axis) {
  std::unordered_map<Id, std::size_t> loop_of;
  std::vector<double> work;
  for (const Id id : dependences.members[scope]) {
    const std::size_t loop = loop_of[id];
    const auto raise = [&](Id later, std::size_t to) { loop_of[later] = std::max(loop_of[later], to); };
    const bool has_axis = contains(flow.items[id].axes, axis);
    double share = 1;
    for (const Id user : dependences.users[id]) raise(user, loop);
    for (const Id buffer : dependences.written[id]) {
      const DependenceGraph::BufferUse& last = dependences.writers[buffer].back();
      if (last.item != id) {
        raise(last.item, loop);
        continue;
      }
      if (has_axis && !dim_along(flow.addresses[last.address], axis)) share = summed_share;
      for (const DependenceGraph::BufferUse& reader : dependences.readers[buffer])
        raise(reader.item, has_axis && !dependences.reads_same_tile(flow, buffer, reader, axis) ? loop + 1 : loop);
    }
    if (!has_axis) continue;
    work.resize(std::max(work.size(), loop + 1));
    work[loop] += share * work_of(flow, flow.items[id]);
  }
  return std::ranges::max(work) * (work.size() > 1 ? several_loops_share : 1);
}

}  // namespace

std::unordered_map<Axis, double> tiling_scores(const Flow& flow, const DependenceGraph& dependences, Id scope) {
  std::unordered_map<Axis, double> scores;
  for (const Id id : dependences.members[scope])
    for (const Axis axis : flow.items[id].axes) scores[axis] += work_of(flow, flow.items[id]);
  std::vector<std::pair<double, Axis>> ranking;
  ranking.reserve(scores.size());
  for (const auto& [axis, work] : scores) ranking.emplace_back(-work, axis);
  std::ranges::sort(ranking);

  for (std::size_t rank = 0; rank < ranking.size(); ++rank) {
    const Axis axis = ranking[rank].second;
    double& score = scores[axis];
    score = rank < max_studied_axes ? largest_tile_loop(flow, dependences, scope, axis) : score * unstudied_share;
    score *= std::min(static_cast<double>(flow.extent(axis)) / long_extent, 1.0) *
             (1 + flow.axis_facts[axis].log_stride * bonus_per_log_stride);
  }
  return scores;
}

}  // namespace lamina::detail::compiler
