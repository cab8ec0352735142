#pragma once

#include <cstdint>

#include "src/compiler/ir/program.hpp"

// The rough model of a processor by which the passes choose.
namespace lamina::detail::compiler {

inline constexpr std::int64_t line_bytes = 64;
// Strides that are multiples of this would crowd into a few sets of the cache.
inline constexpr std::int64_t crowding_bytes = 1024;

// Roughly the cycles that one position of an instruction takes, times the lanes of a vector.
inline double cost_of(const Instruction& instruction) {
  if (instruction.opcode == Opcode::Constant) return 0;
  if (is_library_function(instruction)) return 30;
  return instruction.is(BinaryFn::Div) || instruction.is(UnaryFn::Sqrt) ? 6 : 1;
}
// The same for one term of a Product.
inline constexpr double product_cost = 0.5;

}  // namespace lamina::detail::compiler
