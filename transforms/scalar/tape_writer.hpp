#pragma once

#include <span>

#include "src/primitives/tape_program.hpp"

namespace lamina::detail {

// What an instruction takes: an earlier one's result, or a constant.
struct TapeOperand {
  static constexpr std::uint32_t constant = UINT32_MAX;
  bool is_constant() const { return position == constant; }

  double value = 0;
  std::uint32_t position = constant;
};

// Appends instructions to memory that grows. What it has written never changes, so programs can share that.
class TapeWriter {
 public:
  explicit TapeWriter(std::uint64_t first_place = 0) : cursor{.first = first_place} {}

  // While the cursor has values, each instruction gets its slopes.
  std::uint32_t write(ScalarOp op, std::span<const TapeOperand> operands, double result);
  // Gives the position of the first.
  std::uint32_t write_inputs(std::size_t count);
  // Writes it first, if it is a constant.
  std::uint32_t position_of(const TapeOperand& operand);
  // A copy of an instruction of another tape, with other operands.
  std::uint32_t write_like(TapeInstruction instruction, const double* numbers, std::span<const std::uint32_t> operands);

  void reserve(std::size_t instructions, std::size_t numbers);
  std::uint32_t size() const { return static_cast<std::uint32_t>(cursor.next - cursor.first); }
  TapeCode code() const;
  // All that has been written.
  TapeProgram program(std::vector<std::uint32_t> outputs) const { return {code(), memory_, std::move(outputs)}; }

  TapeCursor cursor;

 private:
  struct Memory;
  std::uint32_t append(TapeInstruction instruction, std::span<const double> numbers = {});
  std::size_t numbers_written() const;

  std::shared_ptr<const Memory> memory_;
  std::size_t inputs_ = 0;
};

// From the jvp rules.
const SlopeFormulas& slope_formulas();

}  // namespace lamina::detail
