#include "src/primitives/tape.hpp"

#include "src/primitives/tape_program.hpp"

namespace lamina::detail {
namespace {

TensorType with_last_extent(const TensorType& x, std::size_t extent) {
  return {replaced(x.shape, rank_of(x.shape) - 1, static_cast<std::int64_t>(extent)), x.dtype, x.device};
}

}  // namespace

std::size_t instruction_count(const TapeProgram& tape) { return tape.code.size; }

TensorType result_type(const TapeValue& op, const TensorType& x) {
  return with_last_extent(x, op.tape->outputs.size());
}

TensorType result_type(const TapeSlope& op, const TensorType& x, const TensorType& /*live*/, const TensorType& /*v*/) {
  return op.transposed ? x : with_last_extent(x, op.tape->outputs.size());
}

}  // namespace lamina::detail
