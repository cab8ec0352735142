#include <cmath>

#include "lamina/ops/elementwise.hpp"
#include "src/ops/blocks.hpp"
#include "src/ops/complex.hpp"
#include "src/ops/elementwise.hpp"
#include "src/ops/simple_power.hpp"

namespace lamina {

using namespace detail;

namespace {

// How an op turns the promoted dtype into the one that it computes in.
enum class Domain : std::uint8_t { Any, Numbers, Floating, Bits, Truth, Comparable };

bool exceeds(const Operand& operand, DType integer) {
  return operand.is_tensor() ? operand.tensor().dtype() > integer : !fits(operand.scalar(), integer);
}

TensorType operand_type(const OpScope& op, Domain domain, const Operand& a, const Operand& b) {
  TensorType type = common_type(op, {a, b});
  switch (domain) {
    case Domain::Any: break;
    case Domain::Numbers:
      if (type.dtype == boolean) fail<DTypeError>("the operands cannot both be bool; convert one with to(int64)");
      break;
    case Domain::Floating: type.dtype = floating_dtype(type.dtype); break;
    case Domain::Bits:
      if (is_inexact(type.dtype))
        fail<DTypeError>("the operands must be {}, got {}", dtypes_of_kinds({DTypeKind::Bool, DTypeKind::Integer}),
                         type.dtype);
      break;
    case Domain::Truth: type.dtype = boolean; break;
    case Domain::Comparable:
      if (is_integer(type.dtype) && (exceeds(a, type.dtype) || exceeds(b, type.dtype))) type.dtype = int64;
      break;
  }
  return type;
}

// A comparison of the second operand with the first.
struct Swapped {
  Comparison fn;
};

Tensor combine(BinaryFn fn, const Tensor& a, const Tensor& b) { return binary(fn, a, b); }
Tensor combine(Comparison fn, const Tensor& a, const Tensor& b) { return bind(Compare{fn}, a, b); }
Tensor combine(Swapped swapped, const Tensor& a, const Tensor& b) { return combine(swapped.fn, b, a); }

template <class Fn>
concept Combinable = requires(Fn fn, const Tensor& x) { combine(fn, x, x); };

template <Combinable Fn>
[[gnu::noinline]] Tensor promote_and_combine(const OpScope& op, Fn fn, Domain domain, const Operand& a,
                                             const Operand& b) {
  const TensorType type = operand_type(op, domain, a, b);
  if constexpr (std::same_as<Fn, BinaryFn>)
    if (is_complex(type.dtype) && is_complex_arithmetic(fn)) return complex_arithmetic({fn}, a, b, type);
  return combine(fn, *Conformed(a, type), *Conformed(b, type));
}

// An op that is one primitive.
template <Combinable Fn>
Tensor apply(const char* name, Fn fn, Domain domain, const Operand& a, const Operand& b) {
  const OpScope op(name, a, b);
  // The usual case needs no promotion: a floating-point tensor with a real number, or with one of its own type.
  const Operand& first = a.is_tensor() ? a : b;
  if (domain != Domain::Bits && domain != Domain::Truth && first.is_tensor()) {
    const Tensor& x = first.tensor();
    if (const TensorType& type = type_of(x); is_floating(type.dtype)) {
      if (a.is_tensor() && b.is_tensor()) {
        if (const TensorType& other = type_of(b.tensor()); type.dtype == other.dtype && type.shape == other.shape)
          return combine(fn, x, b.tensor());
      } else if (const Scalar& number = (a.is_tensor() ? b : a).scalar(); !is_complex(number.dtype())) {
        return a.is_tensor() ? combine(fn, x, filled(type, number)) : combine(fn, filled(type, number), x);
      }
    }
  }
  return promote_and_combine(op, fn, domain, a, b);
}

// Conforms the operands of a division, and for integers checks the divisor.
std::pair<Tensor, Tensor> division_operands(const OpScope& op, const Operand& input, const Operand& other) {
  const TensorType type = operand_type(op, Domain::Numbers, input, other);
  std::pair operands{*Conformed(input, type), *Conformed(other, type)};
  const bool is_safe = is_inexact(type.dtype) || (!other.is_tensor() && other.scalar().integer() != 0);
  if (!is_safe) check_values(ErrorKind::Value, operands.second != 0, "integer division by zero");
  return operands;
}

// Where truncating the quotient rounded it up, given the remainder that that left.
Tensor was_rounded_up(const Tensor& rest, const Tensor& divisor) { return (rest != 0) & ((rest < 0) ^ (divisor < 0)); }

}  // namespace

#define LAMINA_OP(name, fn, domain) \
  Tensor name(const Operand& input, const Operand& other) { return apply(#name, fn, Domain::domain, input, other); }
#define LAMINA_BINARY(Fn, name, exposure, ...) LAMINA_IF_OP_##exposure(LAMINA_OP(name, BinaryFn::Fn, Floating))
#include "lamina/detail/binary_functions.def"

LAMINA_OP(add, BinaryFn::Add, Any)
LAMINA_OP(sub, BinaryFn::Sub, Numbers)
LAMINA_OP(mul, BinaryFn::Mul, Any)
LAMINA_OP(div, BinaryFn::Div, Floating)
LAMINA_OP(maximum, BinaryFn::Max, Any)
LAMINA_OP(minimum, BinaryFn::Min, Any)

LAMINA_OP(bitwise_and, BinaryFn::And, Bits)
LAMINA_OP(bitwise_or, BinaryFn::Or, Bits)
LAMINA_OP(bitwise_xor, BinaryFn::Xor, Bits)
LAMINA_OP(logical_and, BinaryFn::And, Truth)
LAMINA_OP(logical_or, BinaryFn::Or, Truth)
LAMINA_OP(logical_xor, BinaryFn::Xor, Truth)

LAMINA_OP(eq, Comparison::Eq, Comparable)
LAMINA_OP(ne, Comparison::Ne, Comparable)
LAMINA_OP(lt, Comparison::Lt, Comparable)
LAMINA_OP(le, Comparison::Le, Comparable)
LAMINA_OP(gt, Swapped{Comparison::Lt}, Comparable)
LAMINA_OP(ge, Swapped{Comparison::Le}, Comparable)
#undef LAMINA_OP

Tensor fmod(const Operand& input, const Operand& other) {
  const OpScope op("fmod", input, other);
  const auto [a, b] = division_operands(op, input, other);
  return binary(BinaryFn::Fmod, a, b);
}

Tensor remainder(const Operand& input, const Operand& other) {
  const OpScope op("remainder", input, other);
  const auto [dividend, divisor] = division_operands(op, input, other);
  const auto formula = [](const Tensor& a, const Tensor& b) {
    const Tensor rest = binary(BinaryFn::Fmod, a, b);
    return where(was_rounded_up(rest, b), rest + b, rest);
  };
  return in_blocks(formula, dividend, divisor);
}

Tensor floor_divide(const Operand& input, const Operand& other) {
  const OpScope op("floor_divide", input, other);
  const auto [dividend, divisor] = division_operands(op, input, other);
  const auto formula = [](const Tensor& a, const Tensor& b) {
    const Tensor rest = binary(BinaryFn::Fmod, a, b);
    const Tensor excess = convert(was_rounded_up(rest, b), a.dtype());
    if (!is_floating(a.dtype())) return binary(BinaryFn::Div, a, b) - excess;
    // floor(a / b) would be wrong where the division rounds up to a whole number.
    const Tensor quotient = a / b;
    return where(b == 0, quotient, copysign(round((a - rest) / b) - excess, quotient));
  };
  return in_blocks(formula, stop_gradient(dividend), stop_gradient(divisor));
}

Tensor pow(const Operand& input, const Operand& exponent) {
  const OpScope op("pow", input, exponent);
  const TensorType type = operand_type(op, Domain::Numbers, input, exponent);
  const Conformed base(input, type);
  if (!exponent.is_tensor()) {
    const Scalar& number = exponent.scalar();
    if (is_complex(type.dtype)) return complex_power(*base, number);
    if (is_integer(type.dtype) && number.integer() < 0)
      fail<ValueError>("an integer cannot be raised to the negative power {}; convert it with to(float64)",
                       number.integer());
    if (number.to_double() == 0) return filled_like(*base, 1);
    if (std::optional<Tensor> power = simple_power(*base, number.to_double())) return std::move(*power);
  }
  return binary(BinaryFn::Pow, *base, *Conformed(exponent, type));
}

Tensor xlogy(const Operand& input, const Operand& other) {
  const OpScope op("xlogy", input, other);
  const TensorType type = operand_type(op, Domain::Floating, input, other);
  const Conformed x(input, type);
  const Conformed y(other, type);
  // y is replaced only where its logarithm is not finite: elsewhere x = 0 is a smooth point.
  return binary(BinaryFn::XLogY, *x, where((*x == 0) & ((*y <= 0) | (*y == infinity)), 1, *y));
}

}  // namespace lamina
