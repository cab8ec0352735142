#pragma once

#include <optional>
#include <string>

#include "src/primitives/signature.hpp"

// All the operands of these primitives have one shape, and one dtype apart from a condition.
namespace lamina::detail {

// X(enumerator, name). Neg, Abs, Sign and Square also take integers; Not takes integers and bools alone; the rest
// take floats. Those up to Sqrt are machine instructions, and the compiler calls a maths library for all after it.
// The last three keep derivatives accurate: (1 - x)(1 + x), 1 / cosh(x)^2 and exp(-x^2).
// clang-format off
#define LAMINA_UNARY_FUNCTIONS(X)                                                                             \
  X(Neg, neg) X(Abs, abs) X(Sign, sign) X(Square, square) X(Not, not)                                         \
  X(Floor, floor) X(Ceil, ceil) X(Trunc, trunc) X(Round, round) X(Sqrt, sqrt)                                 \
  X(Exp, exp) X(Exp2, exp2) X(Expm1, expm1) X(Log, log) X(Log2, log2) X(Log10, log10) X(Log1p, log1p)         \
  X(Sin, sin) X(Cos, cos) X(Tan, tan) X(Asin, asin) X(Acos, acos) X(Atan, atan)                               \
  X(Sinh, sinh) X(Cosh, cosh) X(Tanh, tanh) X(Asinh, asinh) X(Acosh, acosh) X(Atanh, atanh)                   \
  X(Sigmoid, sigmoid) X(Erf, erf) X(Erfc, erfc) X(Erfinv, erfinv) X(Lgamma, lgamma)                          \
  X(OneMinusSquare, one_minus_square) X(SechSquared, sech_squared) X(Gaussian, gaussian)

// Integer arithmetic wraps; integer Div and Fmod truncate, and give 0 for a zero divisor. Max and Min pass NaN on.
// Polygamma and SincDerivative take the order first. Threefry maps an int64 key and counter to 64 random bits.
// AtLeast and AtMost are Max and Min, but a tie gives all the derivative to the first operand. Gate(g, x) is 0 where
// g <= 0 and x elsewhere: a Select with a cheaper mask. ShiftRight brings in zeros. XLogY is x log(y), whose
// derivative x / y stays in range where 1 / y does not.
#define LAMINA_BINARY_FUNCTIONS(X)                                                                            \
  X(Add, add) X(Sub, sub) X(Mul, mul) X(Div, div) X(Fmod, fmod) X(Pow, pow) X(Max, max) X(Min, min)           \
  X(AtLeast, at_least) X(AtMost, at_most) X(Gate, gate)                                                       \
  X(Atan2, atan2) X(Hypot, hypot) X(CopySign, copysign) X(LogAddExp, logaddexp) X(XLogY, xlogy)               \
  X(Polygamma, polygamma) X(SincDerivative, sinc_derivative)                                                  \
  X(And, and) X(Or, or) X(Xor, xor) X(ShiftRight, shift_right) X(Threefry, threefry)

#define LAMINA_COMPARISONS(X) X(Eq, eq) X(Ne, ne) X(Lt, lt) X(Le, le)
// clang-format on

#define LAMINA_ENUMERATOR(enumerator, name) enumerator,
enum class UnaryFn : std::uint8_t { LAMINA_UNARY_FUNCTIONS(LAMINA_ENUMERATOR) };
enum class BinaryFn : std::uint8_t { LAMINA_BINARY_FUNCTIONS(LAMINA_ENUMERATOR) };
enum class Comparison : std::uint8_t { LAMINA_COMPARISONS(LAMINA_ENUMERATOR) };
#undef LAMINA_ENUMERATOR

std::string_view name_of(UnaryFn fn);
std::string_view name_of(BinaryFn fn);
std::string_view name_of(Comparison fn);

struct Unary {
  static constexpr Signature signature{"unary", 1, Effect::None, Linearity::Linear};
  UnaryFn fn;
  auto parameters() const { return std::tie(fn); }
};

// Who put the brackets around an Add or a Sub. The compiler keeps the user's, also where a tangent mirrors them. It may
// drop the others, of a rule's or an op's formula, inside any sum but the user's own.
enum class Brackets : std::uint8_t { User, UserInTangent, Formula, MatrixProduct };

struct Binary {
  static constexpr Signature signature{"binary", 2, Effect::None, Linearity::Linear};
  BinaryFn fn;
  Brackets brackets = Brackets::User;
  auto parameters() const { return std::tie(fn, brackets); }
};

struct Compare {
  static constexpr Signature signature{"compare", 2, Effect::None, Linearity::Nonlinear};
  Comparison fn;
  auto parameters() const { return std::tie(fn); }
};

// (condition, if_true, if_false)
struct Select {
  static constexpr Signature signature{"select", 3, Effect::None, Linearity::Linear};
  static auto parameters() { return std::tie(); }
};

// (a, b, c) gives a b + c of floats, rounded once. A tape holds it as a product and a sum, which transpose.
struct Fma {
  static constexpr Signature signature{"fma", 3, Effect::None, Linearity::Nonlinear};
  static auto parameters() { return std::tie(); }
};

// See convert_element. With a device, it moves the tensor there instead, and the dtype is the tensor's own.
struct Convert {
  static constexpr Signature signature{"convert", 1, Effect::None, Linearity::Linear};
  DType dtype;
  std::optional<Device> device{};
  auto parameters() const { return std::tie(dtype, device); }
};

// The identity, with no derivative.
struct StopGradient {
  static constexpr Signature signature{"stop_gradient", 1, Effect::None, Linearity::Nonlinear};
  bool is_users = false;  // Those inside lamina's ops leave every derivative true.
  auto parameters() const { return std::tie(is_users); }
};

enum class ErrorKind : std::uint8_t { Shape, Index, Value, Linalg, Transform };
std::string_view name_of(ErrorKind kind);

// (ok, values...) with no results. At the first false element of `ok`, in row-major order, it throws `message` with
// each {} replaced by that element of the next value. The values have the shape of `ok` and any dtypes.
struct Check {
  static constexpr Signature signature{"check", variadic, Effect::Throws, Linearity::Nonlinear};
  ErrorKind kind;
  std::string message;
  auto parameters() const { return std::tie(kind, message); }
};

inline TensorType result_type(const Unary&, const TensorType& x) { return x; }
inline TensorType result_type(const Binary&, const TensorType& a, const TensorType&) { return a; }
inline TensorType result_type(const Compare&, const TensorType& a, const TensorType&) {
  return {a.shape, boolean, a.device};
}
inline TensorType result_type(const Select&, const TensorType&, const TensorType& if_true, const TensorType&) {
  return if_true;
}
inline TensorType result_type(const Fma&, const TensorType& a, const TensorType&, const TensorType&) { return a; }
inline TensorType result_type(const Convert& op, const TensorType& x) {
  return {x.shape, op.dtype, op.device.value_or(x.device)};
}
inline TensorType result_type(const StopGradient&, const TensorType& x) { return x; }
inline TypeList result_type(const Check&, const TypeList&) { return {}; }

// X(primitive, operands, results), where n stands for a list.
#define LAMINA_ELEMENTWISE_PRIMITIVES(X) \
  X(Unary, 1, 1)                         \
  X(Binary, 2, 1)                        \
  X(Compare, 2, 1)                       \
  X(Select, 3, 1)                        \
  X(Fma, 3, 1)                           \
  X(Convert, 1, 1)                       \
  X(StopGradient, 1, 1)                  \
  X(Check, n, n)

}  // namespace lamina::detail
