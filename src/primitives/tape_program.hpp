#pragma once

#include <memory>
#include <vector>

#include "lamina/detail/tape_cursor.hpp"
#include "src/primitives/elementwise.hpp"

// Straight-line scalar code in SSA form. An instruction takes 8 bytes, and most have no more than two numbers.
namespace lamina::detail {

// The slope of a function by one operand. Its registers hold the operands, the function's value, the constants and then
// the result of each step.
struct SlopeFormula {
  static constexpr std::size_t value_register = 3, max_registers = 64;
  struct Step {
    ScalarOp op;
    std::uint8_t a, b, c;
  };

  const double* constants = nullptr;
  const Step* steps = nullptr;
  std::uint8_t constant_count = 0, step_count = 0, result = 0;
  bool exists = false;  // Otherwise the slope is a structural zero.
};

// C arrays, since src/cpu/simd calls no inline function that it could share.
struct SlopeFormulas {
  SlopeFormula unary[unary_fn_count], binary[binary_fn_count][2], fma[3];
};

struct TapeCode {
  const TapeInstruction* instructions;
  const double* numbers;
  std::size_t size, number_count, input_count;
  const SlopeFormulas* formulas;
};

struct TapeProgram {
  TapeCode code;
  std::shared_ptr<const void> memory;
  std::vector<std::uint32_t> outputs;
  // If it was recorded on values: the point at which its numbers hold the slopes, and maybe the outputs there.
  std::vector<double> point{}, values{};
};

[[gnu::always_inline]] inline std::size_t operand_count(TapeOp op) {
  using enum TapeOp;
  if (op == Input || op == Constant) return 0;
  if (op == Apply3) return 3;
  return op == Add || op == Sub || op == Mul || op == Div || op == Apply2 ? 2 : 1;
}

[[gnu::always_inline]] inline std::size_t number_count(TapeOp op) {
  using enum TapeOp;
  if (op >= Apply1) return 1 + operand_count(op);
  if (op == Mul || op == Div) return 2;
  return op == Constant || op >= Shift ? 1 : 0;
}

// The first number of an Apply.
[[gnu::always_inline]] inline double apply_header(ScalarOp op, std::uint64_t third) {
  return static_cast<double>(static_cast<std::int64_t>(op.code() | third << ScalarOp::code_bits));
}
[[gnu::always_inline]] inline ScalarOp applied_op(double header) {
  return ScalarOp::of_code(static_cast<std::int64_t>(header));
}
[[gnu::always_inline]] inline std::size_t third_operand(double header) {
  return static_cast<std::int64_t>(header) >> ScalarOp::code_bits;
}

// `numbers` are the instruction's own.
[[gnu::always_inline]] inline std::size_t operand_of(TapeInstruction instruction, const double* numbers,
                                                     std::size_t operand) {
  if (operand == 2) return third_operand(numbers[0]);
  return operand == 0 ? instruction.a() : instruction.b();
}

}  // namespace lamina::detail
