#include "transforms/derivative_rules/elementwise_arithmetic.hpp"
#include "transforms/derivative_rules/rules.hpp"

namespace lamina::detail {
namespace {

using namespace elementwise;

// x's share of a tangent. The factor is computed only if x has one.
template <std::invocable Factor>
Tangent scaled(const Dual& x, const Factor& factor) {
  return x.tangent ? Tangent(times(*x.tangent, factor())) : Tangent();
}

Tangent plus(Tangent a, Tangent b) {
  if (a && b) return bind(Binary{BinaryFn::Add, Brackets::Formula}, *a, *b);
  return a ? std::move(a) : std::move(b);
}

Tangent product_tangent(const Dual& a, const Dual& b) {
  return plus(a.tangent ? times(*a.tangent, b.primal) : Tangent(), b.tangent ? times(*b.tangent, a.primal) : Tangent());
}

// da / b - (y / b) db never squares b.
Tangent quotient_tangent(const Dual& a, const Dual& b, const Tensor& y) {
  return plus(a.tangent ? over(*a.tangent, b.primal) : Tangent(),
              scaled(b, [&] { return negated(over(y, b.primal)); }));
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
Tangent extremum_tangent(const Dual& a, const Dual& b, bool is_max) {
  const Tensor share = 1 - 0.5 * convert(a.primal == b.primal, a.primal.dtype());
  const auto part = [&](const Dual& x, const Tensor& rival) {
    return x.tangent ? where(is_max ? x.primal < rival : rival < x.primal, 0, times(*x.tangent, share)) : Tangent();
  };
  return plus(part(a, b.primal), part(b, a.primal));
}

// x / length, for a coordinate of a vector: 0 at the origin, and the limit at infinity.
Tensor direction(const Tensor& x, const Tensor& length) { return where((length == 0) | isinf(x), sign(x), x / length); }

// (b da - a db) / (a^2 + b^2), without the squares.
Tangent angle_tangent(const Dual& a, const Dual& b) {
  const Tensor length = hypot(a.primal, b.primal);
  const Tensor divisor = where(length == 0, infinity, length);
  const auto inverted = [&](const Tensor& x) { return where(divisor == infinity, 0, x / divisor / divisor); };
  return plus(scaled(a, [&] { return inverted(b.primal); }), scaled(b, [&] { return -inverted(a.primal); }));
}

// exp(x) / (exp(x) + exp(other)). Two values of -inf weigh nothing, and two of inf weigh a half each.
Tensor softmax_weight(const Tensor& x, const Tensor& other) {
  return sigmoid(where((x == other) & isinf(x), minimum(stop_gradient(x), 0), x - other));
}

Tangent binary_tangent(const Binary& op, const Dual& a, const Dual& b, const Tensor& y) {
  using enum BinaryFn;
  const BinaryFn fn = op.fn;
  const Tensor& p = a.primal;
  const Tensor& q = b.primal;
  const auto choose = [&](const Tensor& takes_b) {
    return bind(Select{}, takes_b, b.tangent_or_zeros(), a.tangent_or_zeros());
  };
  switch (fn) {
    case Add:
    case Sub:
      if (a.tangent && b.tangent)
        return bind(op.brackets == Brackets::User ? Binary{fn, Brackets::UserInTangent} : op, *a.tangent, *b.tangent);
      return fn == Add ? a.tangent + b.tangent : a.tangent - b.tangent;
    case Mul: return product_tangent(a, b);
    case Div: return quotient_tangent(a, b, y);
    case Fmod: return plus(a.tangent, scaled(b, [&] { return round((y - p) / q); }));
    case Pow:
      return plus(scaled(a, [&] { return power_by_base(p, q); }),
                  scaled(b, [&] { return power_by_exponent(p, q, y); }));
    case Max:
    case Min: return extremum_tangent(a, b, fn == Max);
    case AtLeast: return choose(p < q);
    case AtMost: return choose(q < p);
    case Gate: return b.tangent ? binary(Gate, p, *b.tangent) : Tangent();
    case Atan2: return angle_tangent(a, b);
    case Hypot: return plus(scaled(a, [&] { return direction(p, y); }), scaled(b, [&] { return direction(q, y); }));
    case CopySign: return scaled(a, [&] { return sign(p) * sign(y); });
    case LogAddExp:
      return plus(scaled(a, [&] { return softmax_weight(p, q); }), scaled(b, [&] { return softmax_weight(q, p); }));
    case XLogY: return plus(scaled(a, [&] { return unary(UnaryFn::Log, q); }), scaled(b, [&] { return over(p, q); }));
    case Polygamma:
    case SincDerivative: return scaled(b, [&] { return binary(fn, p + 1, q); });
    case And:
    case Or:
    case Xor:
    case ShiftRight:
    case Threefry: break;
  }
  return {};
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
  y.tangent = binary_tangent(op, a, b, y.primal);
  return y;
}

Dual jvp_rule(const Fma& op, const Dual& a, const Dual& b, const Dual& c) {
  return {bind(op, a.primal, b.primal, c.primal), plus(product_tangent(a, b), c.tangent)};
}

void transpose_rule(const Binary& op, const Cotangent& ct, const Slot& a, const Slot& b) {
  using enum BinaryFn;
  if (op.fn == Add || op.fn == Sub) {
    if (a.is_linear()) a.add(ct);
    if (b.is_linear()) b.add(op.fn == Add ? ct : ct.with_value(negated(ct.value)));
  } else if ((op.fn == Mul || op.fn == Div) && !b.is_linear()) {
    a.add(ct.with_value(bind(op, ct.value, b.value())));
  } else if (op.fn == Mul && !a.is_linear()) {
    b.add(ct.with_value(times(ct.value, a.value())));
  } else if (op.fn == Gate && !a.is_linear()) {
    b.add(through_gate(a.value(), ct, b.hazard()));
  } else {
    fail_nonlinear(name_of(op.fn));
  }
}

}  // namespace lamina::detail
