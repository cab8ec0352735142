#pragma once

#include <cstdint>

#include "src/compiler/ir/program.hpp"
#include "src/core/dtypes.hpp"

// The rough model of a processor by which the passes choose.
namespace lamina::detail::compiler {

// A cache line, which is also the alignment of the workspace.
inline constexpr std::int64_t line_bytes = 64;
// Strides that are multiples of this map to a few sets of the cache, and so cause conflict misses.
inline constexpr std::int64_t conflict_bytes = 1024;

// What is left of a cache for arrays, beside the stack and the constants.
inline double usable_bytes(std::int64_t cache_bytes) { return static_cast<double>(cache_bytes) * 125 / 128; }

// Reciprocal throughputs, where that of an addition is 1.
inline constexpr double library_function_cost = 30;  // A call, a range reduction and a polynomial.
inline constexpr double division_cost = 6;           // The divider is not fully pipelined.
inline constexpr double product_cost = 0.5;          // One term of a Product, whose kernel loads little.

inline double cost_of(const Instruction& instruction) {
  if (instruction.opcode == Opcode::Constant || instruction.opcode == Opcode::Carry) return 0;
  if (is_library_function(instruction)) return library_function_cost;
  return instruction.is(BinaryFn::Div) || instruction.is(UnaryFn::Sqrt) ? division_cost : 1;
}

// LLVM's time, where that for a scalar instruction is 1. A scalar select may become a branch. In a loop an instruction
// is printed on vectors, and again for the remainder. An access may take one for each lane.
inline double compile_cost_of(const Instruction& instruction, bool is_looped) {
  if (!is_looped) return instruction.opcode == Opcode::Select ? 3 : 1;
  return instruction.has_address() ? 6 : 1.5;
}

// Whether a nest of several loops does little but add to places that all its loops compute, so none can be lanes.
inline bool scatters_in_passes(const Declarations& stage, const Nest& nest) {
  const auto scatters = [&](const Instruction& each) {
    return each.opcode == Opcode::Accumulate && each.operands[0] != no_id && stage.address_of(each).axes().empty();
  };
  const auto computes = [](const Instruction& each) { return is_floating(each.dtype) && !each.has_address(); };
  return nest.loops.size() > 1 && std::ranges::any_of(nest.code, scatters) && std::ranges::none_of(nest.code, computes);
}

// A guess, for a loop that ends on a condition.
inline constexpr std::int64_t assumed_steps = 16;

// How often an instruction runs at each position of its nest.
inline double repetitions(const Declarations& stage, const Nest& nest, Id id) {
  if (!nest.repeats(id)) return 1;
  const std::int64_t most = stage.extent(nest.inner->step);
  return static_cast<double>(nest.inner->condition == no_id ? most : std::min(most, assumed_steps));
}

// At one position.
inline double cost_of(const Declarations& stage, const Nest& nest) {
  double total = 0;
  for (Id id = 0; id < nest.code.size(); ++id) total += cost_of(nest.code[id]) * repetitions(stage, nest, id);
  return total;
}

}  // namespace lamina::detail::compiler
