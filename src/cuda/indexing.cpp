#include "src/compiler/cuda/text.hpp"
#include "src/core/fail.hpp"
#include "src/cuda/kernels.hpp"
#include "src/cuda/launch.hpp"
#include "src/cuda/shape.hpp"

namespace lamina::detail::gpu {
namespace {

constexpr std::string_view indexing_code =
#include "cuda/indexing.inc"
    ;

Argument gathering(const Shape& operand, const Shape& index, std::int64_t axis, std::int64_t batch_rank) {
  IntList words;
  for (const Shape& dims : {sublist(operand, batch_rank, axis), sublist(index, batch_rank), sublist(operand, axis + 1)})
    words.append(divisor_words(numel_of(dims)));
  words.push_back(operand[axis]);
  return {"Gathering", words};
}

}  // namespace

Tensor kernel(const Gather& op, const Tensor& operand, const Tensor& index) {
  const TensorType type = result_type(op, type_of(operand), type_of(index));
  if (operand.numel() == 0) return filled_memory(type, 0);
  Tensor out = empty(type);
  launch(indexing_code, "gather", grid_for(out.numel()),
         {Argument::pointer(out), out.numel(), operand, index,
          gathering(operand.shape(), index.shape(), op.axis, op.batch_rank)});
  return out;
}

Tensor kernel(const Scatter& op, const Tensor& operand, const Tensor& index, const Tensor& updates) {
  if (operand.numel() == 0 || updates.numel() == 0) return operand;
  const std::string statement =
      op.combiner ? compiler::cuda_c::accumulate_atomically(compiler::function_of(*op.combiner, operand.dtype()),
                                                            operand.dtype(), "place[0]", "term")
                  : "place[0] = term;";
  Tensor out = row_major_copy(operand);
  launch(indexing_code, "scatter", grid_for(updates.numel()),
         {Argument::pointer(out), updates.numel(), updates, index,
          gathering(operand.shape(), index.shape(), op.axis, op.batch_rank),
          Argument::compiled(text("[](auto* place, auto term) {{ {} }}", statement))});
  return out;
}

}  // namespace lamina::detail::gpu
