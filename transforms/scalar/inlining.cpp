#include "transforms/scalar/inlining.hpp"

#include "src/core/lists.hpp"
#include "src/ops/building_blocks.hpp"
#include "transforms/scalar/scalar_value.hpp"

namespace lamina::detail {

Tensor bind_instruction(TapeOp op, const double* numbers, std::vector<Tensor> operands, const Shape& shape) {
  if (op == TapeOp::Constant || (op >= TapeOp::Shift && op <= TapeOp::Shrink))
    operands.push_back(filled({shape, float64, cpu}, *numbers));
  switch (op) {
    case TapeOp::Input:
    case TapeOp::Constant: return operands[0];
    case TapeOp::Add:
    case TapeOp::Shift: return bind_op(BinaryFn::Add, operands);
    case TapeOp::Sub: return bind_op(BinaryFn::Sub, operands);
    case TapeOp::Neg: return bind_op(UnaryFn::Neg, operands);
    case TapeOp::Mul:
    case TapeOp::Scale: return bind_op(BinaryFn::Mul, operands);
    case TapeOp::Div:
    case TapeOp::Shrink: return bind_op(BinaryFn::Div, operands);
    default: return bind_op(applied_op(*numbers), operands);
  }
}

Tensor run_inlined(const TapeProgram& tape, const Tensor& x) {
  const std::int64_t axis = x.ndim() - 1;
  const Shape shape = erased(x.shape(), axis);
  std::vector<Tensor> results;
  results.reserve(tape.code.size);
  const double* numbers = tape.code.numbers;
  std::int64_t inputs = 0;
  for (const TapeInstruction instruction : std::span(tape.code.instructions, tape.code.size)) {
    const TapeOp op = instruction.op();
    std::vector<Tensor> operands;
    if (op == TapeOp::Input) operands.push_back(take_at(x, axis, inputs++));
    for (std::size_t k = 0; k < operand_count(op); ++k)
      operands.push_back(results[operand_of(instruction, numbers, k)]);
    results.push_back(bind_instruction(op, numbers, std::move(operands), shape));
    numbers += number_count(op);
  }
  const auto output = [&](std::uint32_t position) { return insert_axis(convert(results[position], float64), axis); };
  if (tape.outputs.empty()) return filled(with_shape(type_of(x), inserted(shape, axis, 0)), 0);
  return concat(list_of<TensorList>(tape.outputs, output), axis);
}

}  // namespace lamina::detail
