#pragma once

#include <array>
#include <cmath>
#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <iosfwd>
#include <limits>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "lamina/detail/scalar_handle.hpp"
#include "lamina/ops/elementwise.hpp"

// Numbers for code that is templated on a scalar type.
namespace lamina {

class Real;

namespace detail {

struct ScalarAccess;

template <class T>
concept RealReference = std::same_as<std::remove_cvref_t<T>, Real>;

// As stop_gradient.
Real without_slope(const Real& x);

// The Euclidean norm, without overflow. It is smooth wherever any of the numbers is not 0.
Real euclidean_norm(std::span<const Real> numbers);

}  // namespace detail

// What comparing Reals gives. `!`, `&`, `|` and `^` keep it a Bool; `&&`, `||`, `if` and `?:` convert it to bool.
class Bool {
 public:
  explicit Bool(bool value = false) : handle_(value ? 1.0 : 0.0) {}
  // From a bool tensor with one element.
  explicit Bool(const Tensor& condition);

  // As a 0-d tensor.
  Tensor tensor() const;
  // A batched or recorded value converts only inside `branches`.
  operator bool() const& { return decide(handle_.operand()); }
  operator bool() const&& { return decide(std::move(handle_).operand()); }

  friend Bool operator!(const Bool& a) {
    return Bool(apply_scalar({detail::UnaryFn::Not, boolean}, a.handle_.operand()));
  }
  friend Bool operator&(const Bool& a, const Bool& b) { return combine(detail::BinaryFn::And, a, b); }
  friend Bool operator|(const Bool& a, const Bool& b) { return combine(detail::BinaryFn::Or, a, b); }
  friend Bool operator^(const Bool& a, const Bool& b) { return combine(detail::BinaryFn::Xor, a, b); }
  friend Bool operator&(const Bool& a, bool b) { return a & Bool(b); }
  friend Bool operator|(const Bool& a, bool b) { return a | Bool(b); }
  friend Bool operator^(const Bool& a, bool b) { return a ^ Bool(b); }
  friend Bool operator&(bool a, const Bool& b) { return b & a; }
  friend Bool operator|(bool a, const Bool& b) { return b | a; }
  friend Bool operator^(bool a, const Bool& b) { return b ^ a; }

 private:
  friend class Real;
  friend struct detail::ScalarAccess;
  explicit Bool(detail::ScalarFields fields) : handle_(fields) {}

  static Bool combine(detail::BinaryFn fn, const Bool& a, const Bool& b) {
    return Bool(apply_scalar({fn, boolean}, a.handle_.operand(), b.handle_.operand()));
  }
  static bool decide(detail::ScalarFields x) { return x.is_plain_constant() ? x.value > 0 : decide_otherwise(x); }
  static bool decide_otherwise(detail::ScalarFields condition);

  detail::ScalarHandle handle_;  // 0 or 1, in the dtype that a choice between two constants gets.
};

// The side that is not selected adds nothing to a derivative, not even a NaN.
Real where(const Bool& condition, const Real& if_true, const Real& if_false);

// One differentiable number: a floating dtype, a value if that is known, and under a transform a place on a tape. A
// constant made from a C++ number takes the dtype of what it meets. Its functions follow <cmath>. They are found by
// argument-dependent lookup: write sin(x), not std::sin(x).
class Real {
  using BinaryFn = detail::BinaryFn;
  using Comparison = detail::Comparison;
  using UnaryFn = detail::UnaryFn;

 public:
  Real() : handle_(0.0) {}
  template <detail::Number T>
  Real(T value) : handle_(static_cast<double>(value)) {}
  // From a tensor with one element. An integer or a bool becomes float64.
  Real(const Tensor& number);
  // 1 or 0, without a branch.
  Real(const Bool& condition) : Real(where(condition, 1, 0)) {}

  Real(const Real&) = default;
  Real(Real&&) = default;  // NOLINT(performance-noexcept-move-constructor)
  Real& operator=(const Real&) = default;
  LAMINA_INLINE Real& operator=(Real&&) = default;  // NOLINT(performance-noexcept-move-constructor)
  LAMINA_INLINE ~Real() = default;

  // As a 0-d tensor. A constant gives float64 on the CPU.
  Tensor tensor() const;
  // Reads the value as Tensor::item does, so no derivative passes through it.
  template <detail::Number T>
    requires(!std::same_as<T, bool>)
  explicit operator T() const {
    return static_cast<T>(read());
  }

  friend Real operator+(const Real& x) { return x; }
  friend Real operator-(const Real& x) { return apply(UnaryFn::Neg, x); }

#define LAMINA_ARITHMETIC(op, Fn)                                                                            \
  template <detail::RealReference A, detail::RealReference B>                                                \
  LAMINA_INLINE friend Real operator op(A&& a, B&& b) {                                                      \
    return Real(detail::arithmetic<BinaryFn::Fn>(static_cast<A&&>(a).handle_, static_cast<B&&>(b).handle_)); \
  }                                                                                                          \
  template <detail::RealReference A, detail::Number T>                                                       \
  LAMINA_INLINE friend Real operator op(A&& a, T b) {                                                        \
    return Real(detail::arithmetic<BinaryFn::Fn>(static_cast<A&&>(a).handle_, static_cast<double>(b)));      \
  }                                                                                                          \
  friend Real operator op(const Real& a, const Real& b) {                                                    \
    return Real(detail::arithmetic<BinaryFn::Fn>(a.handle_, b.handle_));                                     \
  }                                                                                                          \
  Real& operator op##=(const Real & other) { return *this = *this op other; }                                \
  template <detail::Number T>                                                                                \
  Real& operator op##=(T other) {                                                                            \
    return *this = *this op other;                                                                           \
  }
  LAMINA_ARITHMETIC(+, Add)
  LAMINA_ARITHMETIC(-, Sub)
  LAMINA_ARITHMETIC(*, Mul)
  LAMINA_ARITHMETIC(/, Div)
#undef LAMINA_ARITHMETIC
  template <detail::Number T, detail::RealReference B>
  LAMINA_INLINE friend Real operator+(T a, B&& b) {
    return static_cast<B&&>(b) + a;
  }
  template <detail::Number T, detail::RealReference B>
  LAMINA_INLINE friend Real operator*(T a, B&& b) {
    return static_cast<B&&>(b) * a;
  }

  friend Bool operator==(const Real& a, const Real& b) { return equal(a, b); }
  friend Bool operator!=(const Real& a, const Real& b) { return !(a == b); }

#define LAMINA_ORDER(op, mirrored, Fn)                                                                         \
  friend Bool operator op(const Real& a, const Real& b) { return test<Comparison::Fn>(a.handle_, b.handle_); } \
  friend Bool operator mirrored(const Real& a, const Real& b) { return b op a; }                               \
  template <std::same_as<Real> R, detail::Number T>                                                            \
  friend Bool operator op(const R& a, T b) {                                                                   \
    return test<Comparison::Fn>(a.handle_, static_cast<double>(b));                                            \
  }                                                                                                            \
  template <std::same_as<Real> R, detail::Number T>                                                            \
  friend Bool operator mirrored(const R& a, T b) {                                                             \
    return test<Comparison::Fn>(static_cast<double>(b), a.handle_);                                            \
  }
  LAMINA_ORDER(<, >, Lt)
  LAMINA_ORDER(<=, >=, Le)
#undef LAMINA_ORDER

  friend Bool isnan(const Real& x) { return x != x; }  // NOLINT(misc-redundant-expression)
  friend Bool isinf(const Real& x) {
    return apply(UnaryFn::Abs, detail::without_slope(x)) == std::numeric_limits<double>::infinity();
  }
  friend Bool isfinite(const Real& x) {
    return apply(UnaryFn::Abs, detail::without_slope(x)) < std::numeric_limits<double>::infinity();
  }
  friend Bool signbit(const Real& x) { return copysign(1, x) < 0; }
  // FP_ZERO and the others as a Real, so that a comparison with one of them is a single branch.
  friend Real fpclassify(const Real& x) { return x.category(); }

  // None of these branches. At a kink each follows one of its smooth pieces, to every order: abs goes by the sign bit,
  // and the others give their first argument.
  friend Real abs(const Real& x) { return x * copysign(1, x); }
  friend Real fabs(const Real& x) { return abs(x); }
  friend Real min(const Real& a, const Real& b) { return where(b < a, b, a); }
  friend Real max(const Real& a, const Real& b) { return where(a < b, b, a); }
  friend Real fmin(const Real& a, const Real& b) { return where((b < a) | isnan(a), b, a); }
  friend Real fmax(const Real& a, const Real& b) { return where((a < b) | isnan(a), b, a); }
  friend Real clamp(const Real& x, const Real& low, const Real& high) { return min(max(x, low), high); }

  friend Real floor(const Real& x) { return apply(UnaryFn::Floor, x); }
  friend Real ceil(const Real& x) { return apply(UnaryFn::Ceil, x); }
  friend Real trunc(const Real& x) { return apply(UnaryFn::Trunc, x); }
  friend Real rint(const Real& x) { return apply(UnaryFn::Round, x); }  // Halves go to even.
  friend Real round(const Real& x) { return where(abs(x - trunc(x)) == 0.5, trunc(x + copysign(0.5, x)), rint(x)); }
  friend Real fmod(const Real& a, const Real& b) { return apply(BinaryFn::Fmod, a, b); }
  // Rounded once.
  friend Real fma(const Real& a, const Real& b, const Real& c) { return apply(detail::ScalarOp::Kind::Fma, a, b, c); }

  // sqrt, exp, log, sin, tanh, erf, atan2, hypot, copysign and all the other rows that are marked Cmath.
#define LAMINA_UNARY(Fn, name, exposure, ...) \
  LAMINA_IF_REAL_##exposure(friend Real name(const Real& x) { return apply(UnaryFn::Fn, x); })
#include "lamina/detail/unary_functions.def"
#define LAMINA_BINARY(Fn, name, exposure, ...) \
  LAMINA_IF_REAL_##exposure(friend Real name(const Real& a, const Real& b) { return apply(BinaryFn::Fn, a, b); })
#include "lamina/detail/binary_functions.def"
  friend Real cbrt(const Real& x) { return copysign(1, x) * pow(abs(x), 1.0 / 3); }
  friend Real pow(const Real& base, const Real& exponent) { return base.power(exponent); }
  friend Real hypot(const Real& a, const Real& b, const Real& c) { return detail::euclidean_norm(std::array{a, b, c}); }

  friend std::ostream& operator<<(std::ostream& out, const Real& x) { return x.print(out); }

 private:
  friend struct detail::ScalarAccess;
  LAMINA_INLINE explicit Real(detail::ScalarFields fields) : handle_(fields) {}

  template <std::same_as<Real>... Operands>
  static Real apply(detail::ScalarOp op, const Operands&... operands) {
    return Real(apply_scalar(op, operands.handle_.operand()...));
  }
  template <Comparison fn, class A, class B>
  static Bool test(const A& a, const B& b) {
    return Bool(detail::compare<fn>(a, b));
  }
  static Bool equal(const Real& a, const Real& b) {
    return Bool(apply_scalar(Comparison::Eq, a.handle_.operand(), b.handle_.operand()));
  }
  Real power(const Real& exponent) const;
  Real category() const;
  double read() const;
  std::ostream& print(std::ostream& out) const;

  detail::ScalarHandle handle_;
};

// The numbers as a 1-d tensor. Constants take the dtype and the device of the others.
Tensor pack(std::span<const Real> numbers);
inline Tensor pack(std::initializer_list<Real> numbers) { return pack(std::span(numbers.begin(), numbers.size())); }

// The elements, row-major.
std::vector<Real> unpack(const Tensor& input);

// The element at a position, without a branch. The derivative by the position is 0. It is an IndexError if that is out
// of range, and a ValueError if it is not a whole number.
Real lookup(std::span<const double> table, const Real& position);
Real lookup(std::span<const Real> table, const Real& position);

namespace detail {

// A constant has no derivative under any transform, so work on it may be skipped. A variable that is 0 still has one.
bool is_constant(const Real& x);
bool is_constant(const Real& x, double value);

// Whether to convert it to bool would not fork.
bool is_known(const Bool& condition);
bool is_under_transform();

// 0, with a derivative of NaN if the cause has one. It marks a point at which a result is not differentiable.
Real unknown_slope(const Real& cause);
// a / b, for a `where` that leaves it out if it is 0 / 0. So debug_nans passes over it.
Real spare_quotient(const Real& a, const Real& b);

}  // namespace detail
}  // namespace lamina

// Those of double, whatever the dtype.
template <>
struct std::numeric_limits<lamina::Real> : std::numeric_limits<double> {
  static lamina::Real min() { return numeric_limits<double>::min(); }
  static lamina::Real max() { return numeric_limits<double>::max(); }
  static lamina::Real lowest() { return numeric_limits<double>::lowest(); }
  static lamina::Real epsilon() { return numeric_limits<double>::epsilon(); }
  static lamina::Real round_error() { return numeric_limits<double>::round_error(); }
  static lamina::Real infinity() { return numeric_limits<double>::infinity(); }
  static lamina::Real quiet_NaN() { return numeric_limits<double>::quiet_NaN(); }
  static lamina::Real signaling_NaN() { return numeric_limits<double>::signaling_NaN(); }
  static lamina::Real denorm_min() { return numeric_limits<double>::denorm_min(); }
};

#undef LAMINA_INLINE
