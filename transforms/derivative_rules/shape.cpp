#include "transforms/derivative_rules/rules.hpp"

namespace lamina::detail {
namespace {

template <PrimitiveStruct P>
Dual bind_both(const P& op, const Dual& x) {
  return {bind(op, x.primal), bind(op, *x.tangent)};
}

Cotangent reshaped_cotangent(const Cotangent& ct, const Shape& shape) {
  return {reshape_to(ct.value, shape), ct.mask.defined() ? reshape_to(ct.mask, shape) : Tensor(), ct.run};
}

}  // namespace

Dual jvp_rule(const Reshape& op, const Dual& x) { return bind_both(op, x); }
Dual jvp_rule(const Permute& op, const Dual& x) { return bind_both(op, x); }
Dual jvp_rule(const Broadcast& op, const Dual& x) { return bind_both(op, x); }
Dual jvp_rule(const SliceAxis& op, const Dual& x) { return bind_both(op, x); }

Dual jvp_rule(const Assemble& op, const Duals& parts) {
  Assemble perturbed{op.shape, {}};
  Inputs tangents;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    if (!parts[i].tangent) continue;
    perturbed.regions.push_back(op.regions[i]);
    tangents.push_back(*parts[i].tangent);
  }
  return {bind_list(op, primals_of(parts)), bind_list(std::move(perturbed), tangents)};
}

Dual jvp_rule(const Concat& op, const Duals& parts) {
  TensorList tangents;
  for (const Dual& part : parts) tangents.push_back(part.tangent_or_zeros());
  return {bind_list(op, primals_of(parts)), bind_list(op, tangents)};
}

void transpose_rule(const Reshape&, const Cotangent& ct, const Slot& x) { x.add(reshaped_cotangent(ct, x.shape())); }

void transpose_rule(const Permute& op, const Cotangent& ct, const Slot& x) {
  x.add(ct.moved([&](const Tensor& t) { return permute_axes(t, inverse_permutation(op.axes)); }));
}

void transpose_rule(const Broadcast& op, const Cotangent& ct, const Slot& x) {
  const std::int64_t added = rank_of(op.shape) - rank_of(x.shape());
  Axes repeated;
  for (std::int64_t axis = 0; axis < rank_of(op.shape); ++axis)
    if (op.shape[axis] != (axis < added ? 1 : x.shape()[axis - added])) repeated.push_back(axis);

  if (repeated.empty()) return x.add(reshaped_cotangent(ct, x.shape()));
  const Cotangent summed{reduce(Combiner::Sum, ct.dense(), repeated),
                         ct.mask.defined() ? unless_all_true(reduce(Combiner::Max, ct.mask, repeated)) : Tensor(),
                         ct.is_uniform() ? numel_of(x.shape()) : 1};
  x.add(reshaped_cotangent(summed, x.shape()));
}

void transpose_rule(const SliceAxis& op, const Cotangent& ct, const Slot& x) {
  Region region = whole_region(x.shape());
  region[op.axis] = op.span;
  x.add_to_region(std::move(region), ct);
}

void transpose_rule(const Assemble& op, const Cotangent& ct, const Slots& parts) {
  for (std::size_t i = 0; i < parts.size(); ++i)
    if (parts[i].is_linear()) parts[i].add(ct.moved([&](const Tensor& t) { return slice_region(t, op.regions[i]); }));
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
