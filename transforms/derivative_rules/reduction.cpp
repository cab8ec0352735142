#include "src/ops/reduction.hpp"

#include "src/core/dtypes.hpp"
#include "transforms/derivative_rules/rules.hpp"

namespace lamina::detail {
namespace {

// The two ends of the steps of a scan along an axis that is not empty: each goes from an element to the next.
struct Steps {
  Steps(Shape its_shape, std::int64_t its_axis, bool reverse)
      : shape(std::move(its_shape)),
        axis(its_axis),
        from{.start = reverse ? 1 : 0, .size = shape[axis] - 1},
        to{.start = reverse ? 0 : 1, .size = shape[axis] - 1} {}

  Tensor sources(const Tensor& x) const { return slice_axis(x, axis, from); }
  Tensor targets(const Tensor& x) const { return slice_axis(x, axis, to); }
  Tensor at_targets(const Tensor& x) const { return embed_in_zeros(x, shape, axis, to); }

  Shape shape;
  std::int64_t axis;
  Span from, to;
};

// From a cumulative product, the product of the elements strictly before each one.
Tensor product_before(const Cumulative& op, const Tensor& products) {
  const Tensor earlier = Steps(products.shape(), op.axis, op.reverse).sources(products);
  const Tensor one = filled(with_shape(type_of(products), replaced(products.shape(), op.axis, 1)), 1);
  return concat(op.reverse ? Inputs::of(earlier, one) : Inputs::of(one, earlier), op.axis);
}

// The product of all the other elements, from both sides, so that nothing is divided.
Tensor product_of_others(const Tensor& x, const Axes& axes) {
  if (axes.empty() || x.numel() == 0) return filled_like(x, 1);
  const Axes order = joined(other_axes(axes, x.ndim()), axes);
  const std::int64_t axis = x.ndim() - rank_of(axes);
  const Tensor lines = merge_axes(permute_axes(x, order), axis, -1);
  const auto side = [&](bool reverse) {
    const Cumulative scan{Combiner::Prod, axis, reverse};
    return product_before(scan, bind(scan, lines));
  };
  return permute_axes(reshape_to(side(false) * side(true), picked(x.shape(), order)), inverse_permutation(order));
}

// A constant to subtract from elements that `bound` is at or above. It is never -inf, so -inf less it stays -inf.
Tensor shift_for(const Tensor& bound) { return maximum(as_constant(bound), -traits_of(bound.dtype()).max); }

// exp(x - shift), in [0, 1]. Elements at +inf count alike, and all others as nothing beside them.
Tensor shifted_exp(const Tensor& x, const Tensor& shift) { return exp(where(x == infinity, 0, x - shift)); }

// A divisor for a sum of shifted_exp. It is 0 only if every element is -inf, and then every weight is to be 0.
Tensor as_divisor(const Tensor& total) { return total + (total == 0); }

// The value and the softmax weights share their exponentials. At an infinite peak those are constants, and the value
// takes its own derivatives from the peak.
Dual logsumexp_dual(const Dual& x, const Axes& axes) {
  const Tensor peak = reduce(Combiner::Max, x.primal, axes);
  const Tensor terms = shifted_exp(x.primal, unreduce(shift_for(peak), x.primal.shape(), axes));
  const Tensor total = as_divisor(reduce(Combiner::Sum, terms, axes));
  const Tensor weights = terms / unreduce(total, x.primal.shape(), axes);
  return {log(total) + where(peak == infinity, peak, as_constant(peak)),
          reduce(Combiner::Sum, weights * *x.tangent, axes)};
}

// The mean of the tangents of the winners. The others are branches not selected.
Tensor extreme_tangent(const Dual& x, const Tensor& y, const Axes& axes) {
  const Tensor wins = (x.primal == unreduce(y, x.primal.shape(), axes)) | isnan(x.primal);
  return reduce(Combiner::Sum, zero_outside(wins, *x.tangent), axes) /
         reduce(Combiner::Sum, convert(wins, y.dtype()), axes);
}

// With m the running maximum, exp(y - m) is the recurrence s[i + 1] = exp(m[i] - m[i + 1]) s[i] + exp(x - m)[i + 1].
// Its factors and terms are at most 1, s is at least 1, and dy = ds / s.
Tensor cumulative_logsumexp_tangent(const Cumulative& op, const Dual& x) {
  const Steps steps(x.primal.shape(), op.axis, op.reverse);
  const Tensor shift = shift_for(bind(Cumulative{Combiner::Max, op.axis, op.reverse}, as_constant(x.primal)));
  const Tensor factors = shifted_exp(steps.sources(shift), steps.targets(shift));
  const Tensor terms = shifted_exp(x.primal, shift);
  const Recurrence running_sum{op.axis, op.reverse};
  return bind(running_sum, factors, terms * *x.tangent) / as_divisor(bind(running_sum, factors, terms));
}

}  // namespace

Dual jvp_rule(const Reduce& op, const Dual& x) {
  if (op.combiner == Combiner::LogSumExp) return logsumexp_dual(x, op.axes);
  const Tensor y = bind(op, x.primal);
  const auto weighted = [&](const Tensor& weights) { return reduce(Combiner::Sum, weights * *x.tangent, op.axes); };
  switch (op.combiner) {
    case Combiner::Sum: return {y, bind(op, *x.tangent)};
    case Combiner::Prod: return {y, weighted(product_of_others(x.primal, op.axes))};
    // Dividing by infinity at the origin makes every order of derivative 0 there.
    case Combiner::Norm:
      return {y, weighted(x.primal / unreduce(where(y == 0, infinity, y), x.primal.shape(), op.axes))};
    default: break;
  }
  return {y, extreme_tangent(x, y, op.axes)};
}

Dual jvp_rule(const Cumulative& op, const Dual& x) {
  const Tensor y = bind(op, x.primal);
  if (y.numel() == 0) return {y, x.tangent};
  if (op.combiner == Combiner::Sum) return {y, bind(op, *x.tangent)};
  if (op.combiner == Combiner::LogSumExp) return {y, cumulative_logsumexp_tangent(op, x)};
  if (op.combiner == Combiner::Max) return {y, gather_along(*x.tangent, op.axis, peak_positions(op, x.primal, y))};

  // y[i + 1] = x[i + 1] y[i]  gives  dy[i + 1] = x[i + 1] dy[i] + y[i] dx[i + 1].
  const Tensor factors = Steps(y.shape(), op.axis, op.reverse).targets(x.primal);
  return {y, bind(Recurrence{op.axis, op.reverse}, factors, product_before(op, y) * *x.tangent)};
}

// dy[i + 1] = a[i] dy[i] + (da[i] y[i] + db[i + 1])
Dual jvp_rule(const Recurrence& op, const Dual& a, const Dual& b) {
  const Tensor y = bind(op, a.primal, b.primal);
  const Steps steps(y.shape(), op.axis, op.reverse);
  Tangent terms = b.tangent;
  if (a.tangent) terms = terms + Tangent(steps.at_targets(*a.tangent * steps.sources(y)));
  return {y, bind(op, a.primal, *terms)};
}

void transpose_rule(const Reduce& op, const Cotangent& ct, const Slot& x) {
  Cotangent spread = ct.moved([&](const Tensor& part) { return unreduce(part, x.shape(), op.axes); });
  if (const std::int64_t kept = ct.value.ndim(); ct.mask.defined() && !op.axes.empty() && op.axes[0] == kept)
    spread.run = ct.run * numel_of(sublist(x.shape(), kept));  // Each element is repeated in place.
  x.add(std::move(spread));
}

void transpose_rule(const Cumulative& op, const Cotangent& ct, const Slot& x) {
  x.add(masked_running_sum(ct, op.axis, !op.reverse));
}

void transpose_rule(const Recurrence& op, const Cotangent& ct, const Slot& a, const Slot& b) {
  b.add(masked_recurrence({op.axis, !op.reverse}, a.value(), ct));
}

}  // namespace lamina::detail
