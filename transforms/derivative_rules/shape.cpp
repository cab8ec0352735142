#include <range/v3/view/zip.hpp>

#include "transforms/derivative_rules/rules.hpp"

namespace lamina::detail {

Dual jvp_rule(const Assemble& op, const Duals& parts) {
  Assemble perturbed{op.shape, {}};
  Inputs tangents;
  for (const auto& [part, region] : ranges::views::zip(parts, op.regions)) {
    if (!part.tangent) continue;
    perturbed.regions.push_back(region);
    tangents.push_back(*part.tangent);
  }
  return {bind_list(op, primals_of(parts)), bind_list(std::move(perturbed), tangents)};
}

Dual jvp_rule(const Concat& op, const Duals& parts) {
  return {bind_list(op, primals_of(parts)), bind_list(op, list_of<TensorList>(parts, &Dual::tangent_or_zeros))};
}

void transpose_rule(const Reshape&, const Cotangent& ct, const Slot& x) { x.add(ct.reshaped(x.shape())); }

void transpose_rule(const Permute& op, const Cotangent& ct, const Slot& x) {
  x.add(ct.moved([&](const Tensor& t) { return permute_axes(t, inverse_permutation(op.axes)); }));
}

void transpose_rule(const Broadcast& op, const Cotangent& ct, const Slot& x) {
  const std::int64_t added = rank_of(op.shape) - rank_of(x.shape());
  Axes repeated;
  for (std::int64_t axis = 0; axis < rank_of(op.shape); ++axis)
    if (op.shape[axis] != (axis < added ? 1 : x.shape()[axis - added])) repeated.push_back(axis);

  x.add((repeated.empty() ? ct : masked_sum(ct, repeated)).reshaped(x.shape()));
}

void transpose_rule(const SliceAxis& op, const Cotangent& ct, const Slot& x) {
  Region region = whole_region(x.shape());
  region[op.axis] = op.span;
  x.add_to_region(std::move(region), ct);
}

void transpose_rule(const Assemble& op, const Cotangent& ct, const Slots& parts) {
  for (const auto& [part, region] : ranges::views::zip(parts, op.regions))
    if (part.is_linear())
      part.add(ct.moved([&its_region = region](const Tensor& t) { return slice_region(t, its_region); }));
}

void transpose_rule(const Concat& op, const Cotangent& ct, const Slots& parts) {
  Span span;
  for (const Slot& part : parts) {
    span.size = part.shape()[op.axis];
    if (part.is_linear()) part.add(ct.moved([&](const Tensor& t) { return slice_axis(t, op.axis, span); }));
    span.start += span.size;
  }
}

}  // namespace lamina::detail
