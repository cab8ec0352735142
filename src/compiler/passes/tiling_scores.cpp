#include "src/compiler/passes/tiling_scores.hpp"

#include "src/compiler/passes/costs.hpp"

namespace lamina::detail::compiler {
namespace {

// The work of this many axes is looked into, and that of the others guessed.
constexpr std::size_t max_studied_axes = 8;
// What is left of the worth of a sum across tiles, of a pass that is one of several, and of a guess.
constexpr double summed_share = 0.95;
constexpr double several_passes_share = 0.8;
constexpr double guessed_share = 0.5;
// A shorter axis gives few tiles, and is worth less in proportion.
constexpr double long_extent = 32;
// Among equals, the outermost in memory is best.
constexpr double bonus_per_depth = 1.0 / 1024;

double work_of(const Flow& flow, const Item& item) {
  return static_cast<double>(flow.program.size_of(item.axes)) *
         (item.compound != no_id ? product_cost : cost_of(item.instruction));
}

// A result that mixes the tiles of an axis ends a pass. Gives the work of the largest pass, less a little for each
// other pass and for each sum across tiles.
double best_pass(const Flow& flow, const Dependencies& dependencies, Id scope, Axis axis) {
  std::unordered_map<Id, std::size_t> passes;
  std::vector<double> work;
  for (const Id id : dependencies.members[scope]) {
    const std::size_t pass = passes[id];
    const auto raise = [&](Id later, std::size_t to) { passes[later] = std::max(passes[later], to); };
    const bool has_axis = contains(flow.items[id].axes, axis);
    double share = 1;
    for (const Id user : dependencies.users[id]) raise(user, pass);
    for (const Id buffer : dependencies.written[id]) {
      const Dependencies::BufferUse& last = dependencies.writers[buffer].back();
      if (last.item != id) {
        raise(last.item, pass);
        continue;
      }
      if (has_axis && !dim_along(flow.program.addresses[last.address], axis)) share = summed_share;
      for (const Dependencies::BufferUse& reader : dependencies.readers[buffer])
        raise(reader.item, has_axis && !dependencies.reads_same_tile(flow, buffer, reader, axis) ? pass + 1 : pass);
    }
    if (!has_axis) continue;
    work.resize(std::max(work.size(), pass + 1));
    work[pass] += share * work_of(flow, flow.items[id]);
  }
  return std::ranges::max(work) * (work.size() > 1 ? several_passes_share : 1);
}

}  // namespace

std::unordered_map<Axis, double> tiling_scores(const Flow& flow, const Dependencies& dependencies, Id scope) {
  std::unordered_map<Axis, double> scores;
  for (const Id id : dependencies.members[scope])
    for (const Axis axis : flow.items[id].axes) scores[axis] += work_of(flow, flow.items[id]);
  std::vector<std::pair<double, Axis>> ranking;
  ranking.reserve(scores.size());
  for (const auto& [axis, work] : scores) ranking.emplace_back(-work, axis);
  std::ranges::sort(ranking);

  for (std::size_t rank = 0; rank < ranking.size(); ++rank) {
    const Axis axis = ranking[rank].second;
    double& score = scores[axis];
    score = rank < max_studied_axes ? best_pass(flow, dependencies, scope, axis) : score * guessed_share;
    score *= std::min(static_cast<double>(flow.extent(axis)) / long_extent, 1.0) *
             (1 + flow.axes[axis].depth * bonus_per_depth);
  }
  return scores;
}

}  // namespace lamina::detail::compiler
