#pragma once

#include <algorithm>
#include <cstdint>

#include "src/compiler/ir/program.hpp"
#include "src/core/rounding.hpp"

// The rounding error of a sum grows with the number of terms that are added one after another. In registers a long sum
// is a cascade of short ones, and in memory it is compensated; see Nest::compensations.
namespace lamina::detail::compiler {

inline constexpr std::int64_t max_serial_terms = 128;

inline bool is_floating_sum(const Instruction& instruction) {
  return instruction.opcode == Opcode::Accumulate && BinaryFn{instruction.function} == BinaryFn::Add &&
         is_floating(instruction.dtype);
}

// Given how often it adds to one element in memory. Float64 has the digits to wait longer, and a scatter adds one
// update at a time in eager mode too.
inline bool needs_compensation(const Instruction& write, double additions) {
  return is_floating_sum(write) && write.operands[0] == no_id &&
         additions > (write.dtype == float32 ? 1.0 : 8.0) * max_serial_terms;
}

// The most turns that some of a nest's loops take together, in one tile if there are tiles.
inline std::int64_t turns_of(const Axes& loops, const Program& program, const Nest& nest, const Tiles* tiles) {
  std::int64_t turns = 1;
  for (const Axis axis : loops) {
    const std::int64_t extent = tiles != nullptr && tiles->axis == axis ? tiles->size : program.extents[axis];
    if (__builtin_mul_overflow(turns, ceil_div(extent, axis == nest.lanes ? nest.width : 1), &turns)) return INT64_MAX;
  }
  return turns;
}

// How many turns of a loop to sum apart from the others, given the terms in each turn. If that is all of them, the loop
// is short enough as it is.
inline std::int64_t turns_per_part(std::int64_t turns, std::int64_t terms_per_turn) {
  constexpr std::int64_t max_parts = 32;
  return std::min(turns,
                  std::max(ceil_div(turns, max_parts), max_serial_terms / std::max<std::int64_t>(terms_per_turn, 1)));
}

}  // namespace lamina::detail::compiler
