#include "lamina/ops/nn.hpp"
#include "src/ops/indexing.hpp"

namespace lamina::nn {

using namespace detail;

Tensor embedding(const Tensor& input, const Tensor& weight) {
  const OpScope op("nn::embedding", input, weight);
  op.limit_rank(input.ndim() + 1);
  require_integer("input", input);
  if (weight.ndim() != 2) fail<ShapeError>("weight must be [rows, features], got {}", weight.shape());
  require_valid_shape(joined(input.shape(), Shape{weight.size(1)}));
  return bind(Gather{0, 0}, weight, checked_indices(input, 0, weight.size(0), Negative::IsAnError));
}

}  // namespace lamina::nn
