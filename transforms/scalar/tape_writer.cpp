#include "transforms/scalar/tape_writer.hpp"

#include <algorithm>

#include "src/core/buffer_pool.hpp"
#include "src/cpu/tape.hpp"
#include "src/primitives/tape_sweeps.hpp"
#include "transforms/scalar/serials.hpp"

namespace lamina::detail {
namespace {

constexpr std::size_t least_instructions = 256;
// The cursor appends up to this many numbers with an instruction, and does not check.
constexpr std::size_t numbers_for_each = 2;

}  // namespace

struct TapeWriter::Memory {
  Memory(std::size_t its_instructions, std::size_t its_numbers)
      : instructions(its_instructions), numbers(its_numbers), start(allocate_buffer(bytes())) {}
  Memory(const Memory&) = delete;
  Memory& operator=(const Memory&) = delete;
  ~Memory() { free_buffer(start, bytes()); }

  std::size_t bytes() const { return instructions * sizeof(TapeInstruction) + numbers * sizeof(double); }
  TapeInstruction* first_instruction() const { return static_cast<TapeInstruction*>(start); }
  double* first_number() const { return reinterpret_cast<double*>(first_instruction() + instructions); }

  std::size_t instructions, numbers;
  void* start;
};

std::size_t TapeWriter::numbers_written() const { return memory_ ? cursor.next_number - memory_->first_number() : 0; }

TapeCode TapeWriter::code() const {
  return {memory_ ? memory_->first_instruction() : nullptr,
          cursor.next_number - numbers_written(),
          size(),
          numbers_written(),
          inputs_,
          &slope_formulas()};
}

void TapeWriter::reserve(std::size_t instructions, std::size_t numbers) {
  const std::size_t written = numbers_written();
  const auto grown = std::make_shared<const Memory>(instructions, numbers);
  if (memory_) std::copy_n(memory_->first_instruction(), size(), grown->first_instruction());
  cursor.next_number = std::copy_n(cursor.next_number - written, written, grown->first_number());
  cursor.origin = reinterpret_cast<std::uintptr_t>(grown->first_instruction()) - cursor.first * sizeof(TapeInstruction);
  cursor.end = cursor.next;
  memory_ = grown;
}

std::uint32_t TapeWriter::append(TapeInstruction instruction, std::span<const double> numbers) {
  if (!memory_ || size() == memory_->instructions || numbers_written() + numbers.size() > memory_->numbers) {
    if (size() == TapeInstruction::max_count) fail_too_many_instructions();
    const std::size_t instructions =
        std::clamp(2 * std::size_t{size()}, least_instructions, TapeInstruction::max_count);
    reserve(instructions, numbers_written() + number_count(TapeOp::Apply3) + numbers_for_each * instructions);
  }
  cursor.next_number = std::ranges::copy(numbers, cursor.next_number).out;
  cursor.append(instruction);
  cursor.end = std::min(cursor.first + memory_->instructions,
                        cursor.next + (memory_->numbers - numbers_written()) / numbers_for_each);
  return size() - 1;
}

std::uint32_t TapeWriter::write_inputs(std::size_t count) {
  if (count > TapeInstruction::max_count - size()) fail_too_many_instructions();
  const std::uint32_t first = size();
  for (; size() - first < count; ++inputs_) append(TapeInstruction::of(TapeOp::Input));
  return first;
}

std::uint32_t TapeWriter::position_of(const TapeOperand& operand) {
  return operand.is_constant() ? append(TapeInstruction::of(TapeOp::Constant), {&operand.value, 1}) : operand.position;
}

std::uint32_t TapeWriter::write_like(TapeInstruction instruction, const double* numbers,
                                     std::span<const std::uint32_t> operands) {
  std::array<double, 4> own{};
  std::copy_n(numbers, number_count(instruction.op()), own.begin());
  if (instruction.op() == TapeOp::Apply3) own[0] = apply_header(applied_op(own[0]), operands[2]);
  return append(TapeInstruction::of(instruction.op(), operands[0], operands[1]),
                std::span(own).first(number_count(instruction.op())));
}

std::uint32_t TapeWriter::write(ScalarOp op, std::span<const TapeOperand> operands, double result) {
  using enum BinaryFn;
  const auto instruction = [&]<class... Numbers>(TapeOp kind, std::uint32_t a, std::uint32_t b, Numbers... numbers) {
    return append(TapeInstruction::of(kind, a, b), std::array<double, sizeof...(Numbers)>{numbers...});
  };
  if (op.code() == ScalarOp(UnaryFn::Neg).code()) return instruction(TapeOp::Neg, position_of(operands[0]), 0);
  if (op.dtype == float64 && (op.is(Add) || op.is(Sub) || op.is(Mul) || op.is(Div))) {
    const bool swaps = operands[0].is_constant() && (op.is(Add) || op.is(Mul));
    const std::uint32_t a = position_of(operands[swaps ? 1 : 0]);
    const auto [y, b] = operands[swaps ? 0 : 1];
    if (b == TapeOperand::constant) {
      if (op.is(Add) || op.is(Sub)) return instruction(TapeOp::Shift, a, 0, op.is(Add) ? y : -y);
      return instruction(op.is(Mul) ? TapeOp::Scale : TapeOp::Shrink, a, 0, y);
    }
    if (op.is(Mul)) return instruction(TapeOp::Mul, a, b, y, operands[0].value);
    if (op.is(Div))
      return instruction(TapeOp::Div, a, b, cursor.has_values ? 1 / y : 0, cursor.has_values ? -(result / y) : 0);
    return instruction(op.is(Add) ? TapeOp::Add : TapeOp::Sub, a, b);
  }

  std::array<std::uint32_t, 3> positions{};
  std::array<double, 3> x{};
  for (std::size_t k = 0; k < operands.size(); ++k)
    positions.at(k) = position_of(operands[k]), x.at(k) = operands[k].value;
  std::array<double, 4> numbers{apply_header(op, positions[2]), structural_zero, structural_zero, structural_zero};
  for (std::size_t k = 0; k < operands.size() && cursor.has_values; ++k)
    if (!operands[k].is_constant())
      numbers.at(1 + k) = host::best_tape_kernels().slope(slope_formulas(), op, k, x.data(), result);
  const auto kind = static_cast<TapeOp>(static_cast<std::size_t>(TapeOp::Apply1) + operands.size() - 1);
  return append(TapeInstruction::of(kind, positions[0], positions[1]), std::span(numbers).first(1 + operands.size()));
}

}  // namespace lamina::detail
