#include "transforms/derivative_rules/rules.hpp"

namespace lamina::detail {
namespace {

// It has the other sign. In a half spectrum, each entry but 0 and n / 2 stands for two.
Tensor adjoint_transform(const Fft& op, const Tensor& y) {
  using enum FourierKind;
  const auto as = [&](FourierKind kind) { return Fft{kind, op.axis, op.length, op.scale, op.more_axes}; };
  if (op.kind == Forward || op.kind == Backward) return bind(as(op.kind == Forward ? Backward : Forward), y);
  const Tensor entry = iota({op.length / 2 + 1, 1}, 0, y.device());
  const Tensor copies = 1 + convert((entry > 0) & (2 * entry < op.length), y.dtype());
  return op.kind == ToReal ? bind(as(FromReal), y) * copies : bind(as(ToReal), y * (1 / copies));
}

}  // namespace

void transpose_rule(const Fft& op, const Cotangent& ct, const Slot& x) {
  Tensor live;
  if (ct.mask.defined()) live = unless_all_true(reduce(Combiner::Max, ct.mask, op.line_axes(ct.mask.ndim())));
  if (live.defined()) live = unreduce(live, x.shape(), op.line_axes(rank_of(x.shape())));
  x.add({adjoint_transform(op, ct.dense()), std::move(live)});
}

}  // namespace lamina::detail
