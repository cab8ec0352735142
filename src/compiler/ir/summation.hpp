#pragma once

#include <algorithm>
#include <cstdint>

#include "src/compiler/ir/program.hpp"
#include "src/core/dtypes.hpp"
#include "src/core/rounding.hpp"

// The rounding error of a sum grows with the number of terms that are added one after another. In registers a long sum
// is a cascade of short ones, and in memory it is compensated; see Nest::compensations.
namespace lamina::detail::compiler {

// The block size of cascade summation, which is NumPy's too.
inline constexpr std::int64_t max_serial_terms = 128;
// Float64 has the digits to add this many times more before it needs compensation.
inline constexpr double float64_serial_factor = 8;
// The fan-out of each level of a cascade. A wider one has fewer levels of loops, and a larger error.
inline constexpr std::int64_t max_cascade_blocks = 32;

inline bool is_floating_sum(const Instruction& instruction) {
  return instruction.opcode == Opcode::Accumulate && BinaryFn{instruction.function} == BinaryFn::Add &&
         is_floating(instruction.dtype);
}

// Given how often it adds to one element in memory. A scatter adds one update at a time in eager mode too.
inline bool needs_compensation(const Instruction& write, double additions) {
  return is_floating_sum(write) && write.operands[0] == no_id &&
         additions > (is_narrow_float(write.dtype) ? 1 : float64_serial_factor) * max_serial_terms;
}

// The largest trip count of some of a nest's loops together, in one tile if there are tiles.
inline std::int64_t trip_count(const Axes& loops, const Declarations& stage, const Nest& nest, const Tiles* tiles) {
  std::int64_t trips = 1;
  for (const Axis axis : loops) {
    const std::int64_t extent = tiles != nullptr && tiles->axis == axis ? tiles->size : stage.extents[axis];
    if (__builtin_mul_overflow(trips, ceil_div(extent, axis == nest.lanes ? nest.width : 1), &trips)) return INT64_MAX;
  }
  return trips;
}

// How many trips of a loop to sum apart from the others, given the terms in each trip. If that is all of them, the loop
// is short enough as it is.
inline std::int64_t trips_per_block(std::int64_t trips, std::int64_t terms_per_trip) {
  return std::min(trips, std::max(ceil_div(trips, max_cascade_blocks),
                                  max_serial_terms / std::max<std::int64_t>(terms_per_trip, 1)));
}

}  // namespace lamina::detail::compiler
