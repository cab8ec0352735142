#include "lamina/ops/elementwise.hpp"
#include "transforms/derivative_rules/rules.hpp"
#include "transforms/scalar/derived_tape.hpp"

namespace lamina::detail {
namespace {

Tensor all_live(const Tensor& v) { return filled(with_dtype(type_of(v), boolean), true); }

}  // namespace

Dual jvp_rule(const TapeValue& op, const Dual& x) {
  return {bind(op, x.primal), bind(TapeSlope{op.tape, false}, x.primal, all_live(x.primal), *x.tangent)};
}

Dual jvp_rule(const TapeSlope& op, const Dual& x, const Dual& live, const Dual& v) {
  Dual y{bind(op, x.primal, live.primal, v.primal), {}};
  if (!x.tangent) return {y.primal, bind(op, x.primal, live.primal, *v.tangent)};
  const std::int64_t axis = x.primal.ndim() - 1;
  const Tensor point = concat(Inputs::of(x.primal, convert(live.primal, float64), v.primal), axis);
  const Tensor along = concat(Inputs::of(*x.tangent, filled_like(v.primal, 0), v.tangent_or_zeros()), axis);
  y.tangent = bind(TapeSlope{tape_of(op), false}, point, all_live(point), along);
  return y;
}

// In a recording the mask comes from a sweep of its own, so that the program stays linear in v. It is mostly dead code.
Masked masked_tape_slope(const TapeSlope& op, const Tensor& x, const Tensor& live, const Masked& v) {
  const Tensor mask = v.mask.defined() ? binary(BinaryFn::And, live, v.mask) : live;
  const Tensor result = bind(op, x, mask, v.value);
  const Tensor marked =
      stop_gradient(is_recorded(v.value) ? bind(op, stop_gradient(x), mask, filled_like(v.value, 1)) : result);
  return {result + 0.0, unless_all_true((marked != 0) | !signbit(marked)), 1, true};
}

void transpose_rule(const TapeSlope& op, const Cotangent& ct, const Slot& x, const Slot& live, const Slot& v) {
  const Masked result = masked_tape_slope({op.tape, !op.transposed}, x.value(), all_live(ct.value), ct);
  v.add(is_known_true(live.value()) ? result : result.within(live.value()));
}

}  // namespace lamina::detail
