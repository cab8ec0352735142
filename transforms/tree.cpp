#include "lamina/tree.hpp"

#include "src/ops/validation.hpp"
#include "transforms/arguments.hpp"

namespace lamina::detail {

Tensor flat_ravel(const TensorList& leaves) {
  OpScope op("ravel");
  DType dtype = leaves.empty() ? float64 : boolean;
  std::int64_t total = 0;
  for (const Tensor& leaf : leaves) {
    op.admit(leaf);
    total = checked_numel({total + leaf.numel()});
    dtype = promote_types(dtype, leaf.dtype());
  }
  if (leaves.empty()) return filled({{0}, dtype, cpu}, 0);
  TensorList vectors;
  for (const Tensor& leaf : leaves) vectors.push_back(convert(reshape_to(leaf, {leaf.numel()}), dtype));
  return concat(vectors, 0);
}

TensorList flat_unravel(const Tensor& flat, const std::vector<TensorType>& types) {
  const OpScope op("unravel", flat);
  std::int64_t total = 0;
  for (const TensorType& type : types) total += numel_of(type.shape);
  if (flat.shape() != Shape{total})
    fail<ShapeError>("needs a vector of {} elements, got shape {}", total, flat.shape());
  TensorList leaves;
  Span span;
  for (const TensorType& type : types) {
    span = {.start = span.start + span.size, .size = numel_of(type.shape)};
    leaves.push_back(convert(reshape_to(slice_axis(flat, 0, span), type.shape), type.dtype));
  }
  return leaves;
}

std::string field_name(std::string_view names, std::size_t position) {
  for (; position > 0; --position) names.remove_prefix(names.find(',') + 1);
  names.remove_prefix(names.find_first_not_of(' '));
  return std::string(names.substr(0, names.find_first_of(", ")));
}

}  // namespace lamina::detail
