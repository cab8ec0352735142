#include "transforms/solvers/unknowns.hpp"

#include "src/ops/validation.hpp"

namespace lamina::detail {

Unknowns::Unknowns(std::string_view parameter, const TensorList& leaves) : types_(types_of(leaves)) {
  for (const Tensor& leaf : leaves) {
    require_floating(parameter, leaf);
    if (leaf.device() != leaves[0].device()) fail_mixed_devices(leaves[0].device(), leaf.device());
    if (epsilon_of(leaf.dtype()) > epsilon_of(narrowest_)) narrowest_ = leaf.dtype();
  }
}

TensorList Unknowns::leaves_from(const Tensor& vectors) const {
  const std::int64_t last = vectors.ndim() - 1;
  TensorList leaves;
  Span span;
  for (const TensorType& type : types_) {
    span = {.start = span.start + span.size, .size = numel_of(type.shape)};
    const Shape shape = joined(erased(vectors.shape(), last), type.shape);
    leaves.push_back(convert(reshape_to(slice_axis(vectors, last, span), shape), type.dtype));
  }
  return leaves;
}

}  // namespace lamina::detail
