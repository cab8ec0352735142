#include "src/compiler/cuda/grid.hpp"

#include <algorithm>
#include <bit>

#include "src/core/rounding.hpp"

namespace lamina::detail::compiler::cuda_c {
namespace {

constexpr std::int64_t max_blocks = 1 << 20;    // Far more than run at once. Grid-stride loops do the rest.
constexpr std::int64_t busy_threads = 1 << 17;  // Enough to keep the memory of a large GPU busy.
constexpr std::int64_t max_serial_terms = 16;   // So few are not worth sharing among threads.
constexpr std::int64_t min_terms_per_lane = 4;  // With fewer, combining the lanes costs more than the terms.
constexpr std::int64_t max_parts = 1024;        // So few that one block combines them in a second launch.

std::int64_t power_at_least(std::int64_t x) { return static_cast<std::int64_t>(std::bit_ceil<std::uint64_t>(x)); }
std::int64_t power_at_most(std::int64_t x) { return static_cast<std::int64_t>(std::bit_floor<std::uint64_t>(x)); }
std::int64_t block_size_for(std::int64_t items) { return std::clamp(power_at_least(items), warp_size, max_block_size); }

}  // namespace

Grid grid_for(std::int64_t items) { return blocks_for(ceil_div(items, max_block_size), items); }

Grid blocks_for(std::int64_t tasks, std::int64_t items) { return {std::min(tasks, max_blocks), block_size_for(items)}; }

Grid ReductionSplit::grid() const {
  const std::int64_t rows = block_size_for(outputs * lanes) / lanes;
  return blocks_for(ceil_div(outputs, rows) * parts, outputs * lanes);
}

ReductionSplit split_reduction(std::int64_t outputs, std::int64_t terms, bool terms_are_adjacent) {
  if (outputs == 0 || terms <= max_serial_terms) return {outputs, terms, 1, 1, terms_are_adjacent};
  // A warp reads neighbours: terms of one output, or else one term of many.
  const std::int64_t most = max_block_size / (terms_are_adjacent ? 1 : std::min(warp_size, power_at_least(outputs)));
  const std::int64_t wanted = std::max(busy_threads / outputs, terms_are_adjacent ? warp_size : 1);
  const std::int64_t lanes = power_at_most(std::min({most, wanted, terms / min_terms_per_lane}));
  const std::int64_t parts =
      std::min({busy_threads / (outputs * lanes), terms / (lanes * max_serial_terms), max_parts});
  return {outputs, terms, lanes, std::max<std::int64_t>(parts, 1), terms_are_adjacent};
}

ReductionSplit split_of_parts(const ReductionSplit& first) {
  ReductionSplit split = split_reduction(first.outputs, first.parts, true);
  split.parts = 1;
  return split;
}

}  // namespace lamina::detail::compiler::cuda_c
