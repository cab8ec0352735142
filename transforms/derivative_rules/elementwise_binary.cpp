#include "src/dispatch/lazy_constants.hpp"
#include "src/dispatch/trace_context.hpp"
#include "src/ops/special_gamma.hpp"
#include "transforms/derivative_rules/elementwise_arithmetic.hpp"
#include "transforms/derivative_rules/rules.hpp"

namespace lamina::detail {
namespace {

using namespace elementwise;

// The factor is computed only if there is a tangent.
template <std::invocable Factor>
Tangent scaled(const Tangent& dx, const Factor& factor) {
  return dx ? times(*dx, factor()) : Tangent();
}
Tangent scaled(const Tangent& dx, const Tensor& factor) { return dx ? times(*dx, factor) : Tangent(); }
Tangent divided(const Tangent& dx, const Tensor& divisor) { return dx ? over(*dx, divisor) : Tangent(); }

Tangent plus(Tangent a, Tangent b) {
  if (a && b) return bind(Binary{BinaryFn::Add, Brackets::Formula}, *a, *b);
  return a ? std::move(a) : std::move(b);
}

// Of an Add or a Sub, whose brackets it mirrors.
Tangent sum_tangent(const Binary& op, const Tangent& da, const Tangent& db) {
  if (da && db) return bind(op.brackets == Brackets::User ? Binary{op.fn, Brackets::UserInTangent} : op, *da, *db);
  return op.fn == BinaryFn::Add ? da + db : da - db;
}

Tangent selected(const Tensor& condition, const Tangent& if_true, const Tangent& if_false, const Tensor& y) {
  return bind(Select{}, condition, if_true.or_zeros(type_of(y)), if_false.or_zeros(type_of(y)));
}

// 0, with an infinite slope by x where `is_steep`.
Tensor infinite_slope(const Tensor& is_steep, const Tensor& x) {
  return where(is_steep, sqrt(x - stop_gradient(x)), 0);
}

// b a^(b - 1). For a small b it is written (b / a) a^b, where no power of a small a overflows before it meets b. At
// a = 0 it steps from 1 to 0 as b passes 1.
Tensor power_by_base(const Tensor& a, const Tensor& b) {
  const Tensor fixed_b = stop_gradient(b);
  const Tensor is_large = !(abs(fixed_b) < 0x1p-10);
  Tensor slope;
  if (is_known_true(is_large)) {
    slope = b * binary(BinaryFn::Pow, a, b - 1);
  } else {
    const Tensor divides = (!is_large) & isfinite(a) & isfinite(fixed_b / stop_gradient(a));
    slope = b / where(divides, a, 1) * binary(BinaryFn::Pow, a, where(divides | (b == 0), b, b - 1));
  }
  return is_concrete(b) ? slope : slope - infinite_slope((a == 0) & (b == 1), b);
}

// y log a, whose limit is 0 where y vanishes at a = 0 or infinity. Up to b = 1 it leaves a = 0 vertically.
Tensor power_by_exponent(const Tensor& a, const Tensor& b, const Tensor& y) {
  const Tensor slope = y * log(where(((a == 0) & (b >= 0)) | ((a == infinity) & (b < 0)), 1, a));
  return is_concrete(a) ? slope : slope - infinite_slope((a == 0) & (b > 0) & (b <= 1), a);
}

// The loser is an unselected branch. A tie is shared equally.
Tangent extremum_tangent(const Tensor& a, const Tensor& b, const Tangent& da, const Tangent& db, bool is_max) {
  const Tensor share = 1 - 0.5 * convert(a == b, a.dtype());
  const auto part = [&](const Tensor& x, const Tangent& dx, const Tensor& rival) {
    return dx ? where(is_max ? x < rival : rival < x, 0, times(*dx, share)) : Tangent();
  };
  return plus(part(a, da, b), part(b, db, a));
}

// x / length, for a coordinate of a vector: 0 at the origin, and the limit at infinity.
Tensor direction(const Tensor& x, const Tensor& length) { return where((length == 0) | isinf(x), sign(x), x / length); }

// (b da - a db) / (a^2 + b^2), without the squares.
Tangent angle_tangent(const Tensor& a, const Tensor& b, const Tangent& da, const Tangent& db) {
  const Tensor length = hypot(a, b);
  const Tensor divisor = where(length == 0, infinity, length);
  const auto inverted = [&](const Tensor& x) { return where(divisor == infinity, 0, x / divisor / divisor); };
  return plus(scaled(da, [&] { return inverted(b); }), scaled(db, [&] { return -inverted(a); }));
}

// exp(x) / (exp(x) + exp(other)). Two values of -inf weigh nothing, and two of inf weigh a half each.
Tensor softmax_weight(const Tensor& x, const Tensor& other) {
  return sigmoid(where((x == other) & isinf(x), minimum(stop_gradient(x), 0), x - other));
}

Tangent gamma_tail_tangent(const Tensor& a, const Tensor& x, const Tangent& da, const Tangent& dx) {
  return plus(scaled(da, [&] { return gammainc_by_shape(a, x); }), scaled(dx, [&] { return gamma_density(a, x); }));
}

Tangent binary_tangent(const Binary& op, const Tensor& a, const Tensor& b, const Tensor& y, const Tangent& da,
                       const Tangent& db) {
  using enum BinaryFn;
  switch (op.fn) {
#define LAMINA_BINARY(Fn, name, exposure, value, tangent) \
  case Fn: return tangent;
#include "lamina/detail/binary_functions.def"
    case And:
    case Or:
    case Xor:
    case ShiftRight:
    case Threefry: break;
  }
  return {};
}

// In a recording, a product with a constant 0 is 0 whatever the other factor, and so is its tangent. A select says so
// to reverse mode, where the product itself may be of two constants and leave no trace.
void absorb_constant_zeros(Tangent& product, const Dual& constant, const Dual& other) {
  if (constant.tangent || !(is_concrete(constant.primal) || is_lazy(constant.primal)) || !is_recorded(other.primal))
    return;
  const Tensor is_nonzero = constant.primal != 0;
  if (!is_known_true(is_nonzero)) product = zero_outside(is_nonzero, *product);
}

// A closed gate is a branch not selected. Its mask has the runs that the cotangent had, so that no product guards its
// factor against it: under vmap that would copy a network's weights for each example.
Cotangent through_gate(const Tensor& gate, const Cotangent& ct, Hazard hazard) {
  if (hazard != Hazard::Slopes) return ct.with_value(binary(BinaryFn::Gate, gate, ct.value));
  const Tensor is_open = !(gate <= 0);
  if (!ct.mask.defined()) return {ct.value, is_open, gate.numel()};
  return {ct.value, binary(BinaryFn::And, ct.mask, is_open), ct.run};
}

}  // namespace

Dual jvp_rule(const Binary& op, const Dual& a, const Dual& b) {
  Dual y{bind(op, a.primal, b.primal), {}};
  y.tangent = binary_tangent(op, a.primal, b.primal, y.primal, a.tangent, b.tangent);
  if (op.fn == BinaryFn::Mul && tracing.capturing_layer != nullptr) {
    absorb_constant_zeros(y.tangent, a, b);
    absorb_constant_zeros(y.tangent, b, a);
  }
  return y;
}

Dual jvp_rule(const Fma& op, const Dual& a, const Dual& b, const Dual& c) {
  return {bind(op, a.primal, b.primal, c.primal),
          plus(plus(scaled(a.tangent, b.primal), scaled(b.tangent, a.primal)), c.tangent)};
}

void transpose_rule(const Binary& op, const Cotangent& ct, const Slot& a, const Slot& b) {
  using enum BinaryFn;
  if (op.fn == Add || op.fn == Sub) {
    if (a.is_linear()) a.add(ct);
    if (b.is_linear()) b.add(op.fn == Add ? ct : ct.with_value(negated(ct.value)));
  } else if (a.is_linear()) {
    a.add(ct.with_value(bind(op, ct.value, b.value())));
  } else {
    b.add(op.fn == Mul ? ct.with_value(times(ct.value, a.value())) : through_gate(a.value(), ct, b.hazard()));
  }
}

}  // namespace lamina::detail
