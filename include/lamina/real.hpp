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

#include "lamina/ops/elementwise.hpp"

// Numbers for code that is templated on a scalar type.
namespace lamina {

class Real;

namespace detail {

struct RealAccess;

// The Euclidean norm, without overflow. It is smooth wherever any of the numbers is not 0.
Real euclidean_norm(std::span<const Real> numbers);

}  // namespace detail

// What comparing Reals gives. `!`, `&`, `|` and `^` keep it a Bool; `&&`, `||`, `if` and `?:` convert it to bool.
class Bool {
 public:
  explicit Bool(bool value = false) : flag_(value) {}
  // From a bool tensor with one element.
  explicit Bool(const Tensor& condition);

  // As a 0-d tensor.
  Tensor tensor() const;
  // A batched or recorded value converts only inside `branches`.
  operator bool() const;

  friend Bool operator!(Bool a) {
    a.flag_ = !a.flag_;
    return a;
  }
  friend Bool operator&(const Bool& a, const Bool& b) { return combine(logical_and, a, b); }
  friend Bool operator|(const Bool& a, const Bool& b) { return combine(logical_or, a, b); }
  friend Bool operator^(const Bool& a, const Bool& b) { return combine(logical_xor, a, b); }
  friend Bool operator&(const Bool& a, bool b) { return a & Bool(b); }
  friend Bool operator|(const Bool& a, bool b) { return a | Bool(b); }
  friend Bool operator^(const Bool& a, bool b) { return a ^ Bool(b); }
  friend Bool operator&(bool a, const Bool& b) { return b & a; }
  friend Bool operator|(bool a, const Bool& b) { return b | a; }
  friend Bool operator^(bool a, const Bool& b) { return b ^ a; }

 private:
  friend struct detail::RealAccess;
  static Bool combine(Tensor (*op)(const Operand&, const Operand&), const Bool& a, const Bool& b);

  Tensor tensor_;  // The value is tensor_ != flag_, and just flag_ if there is no tensor.
  bool flag_ = false;
  DType compared_ = float64;  // What a choice between two constants gets.
};

// The side that is not selected adds nothing to a derivative, not even a NaN.
Real where(const Bool& condition, const Real& if_true, const Real& if_false);

// One differentiable number: a 0-d floating-point tensor, or a constant, which takes the dtype of what it meets.
// Its functions follow <cmath>. They are found by argument-dependent lookup: write sin(x), not std::sin(x).
class Real {
 public:
  Real() = default;  // 0
  template <detail::Number T>
  Real(T value) : constant_(static_cast<double>(value)) {}
  // From a tensor with one element. An integer or a bool becomes float64.
  Real(const Tensor& number);
  // 1 or 0, without a branch.
  Real(const Bool& condition) : Real(where(condition, 1, 0)) {}

  // As a 0-d tensor. A constant gives float64 on the CPU.
  Tensor tensor() const;
  // Reads the value as Tensor::item does, so no derivative passes through it.
  template <detail::Number T>
    requires(!std::same_as<T, bool>)
  explicit operator T() const {
    return static_cast<T>(read());
  }

  Real& operator+=(const Real& other) { return *this = *this + other; }
  Real& operator-=(const Real& other) { return *this = *this - other; }
  Real& operator*=(const Real& other) { return *this = *this * other; }
  Real& operator/=(const Real& other) { return *this = *this / other; }

  friend Real operator+(const Real& x) { return x; }
  friend Real operator-(const Real& x) { return apply(neg, x); }
  friend Real operator+(const Real& a, const Real& b) { return apply(add, a, b); }
  friend Real operator-(const Real& a, const Real& b) { return apply(sub, a, b); }
  friend Real operator*(const Real& a, const Real& b) { return apply(mul, a, b); }
  friend Real operator/(const Real& a, const Real& b) { return apply(lamina::div, a, b); }

  friend Bool operator==(const Real& a, const Real& b) { return test(eq, a, b); }
  friend Bool operator!=(const Real& a, const Real& b) { return !(a == b); }
  friend Bool operator<(const Real& a, const Real& b) { return test(lt, a, b); }
  friend Bool operator<=(const Real& a, const Real& b) { return test(le, a, b); }
  friend Bool operator>(const Real& a, const Real& b) { return b < a; }
  friend Bool operator>=(const Real& a, const Real& b) { return b <= a; }

  friend Bool isnan(const Real& x) { return test(lamina::isnan, x); }
  friend Bool isinf(const Real& x) { return test(lamina::isinf, x); }
  friend Bool isfinite(const Real& x) { return test(lamina::isfinite, x); }
  friend Bool signbit(const Real& x) { return test(lamina::signbit, x); }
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

  friend Real floor(const Real& x) { return apply(lamina::floor, x); }
  friend Real ceil(const Real& x) { return apply(lamina::ceil, x); }
  friend Real trunc(const Real& x) { return apply(lamina::trunc, x); }
  friend Real rint(const Real& x) { return apply(lamina::round, x); }  // Halves go to even.
  friend Real round(const Real& x) { return where(abs(x - trunc(x)) == 0.5, trunc(x + copysign(0.5, x)), rint(x)); }
  friend Real fmod(const Real& a, const Real& b) { return apply(lamina::fmod, a, b); }
  friend Real fma(const Real& a, const Real& b, const Real& c) { return multiply_add(a, b, c); }  // Rounded once.

  // sqrt, exp, log, sin, tanh, erf, atan2, hypot, copysign and all the other rows that are marked Cmath.
#define LAMINA_UNARY(Fn, name, exposure, ...) \
  LAMINA_IF_REAL_##exposure(friend Real name(const Real& x) { return apply(lamina::name, x); })
#include "lamina/detail/unary_functions.def"
#define LAMINA_BINARY(Fn, name, exposure, ...) \
  LAMINA_IF_REAL_##exposure(friend Real name(const Real& a, const Real& b) { return apply(lamina::name, a, b); })
#include "lamina/detail/binary_functions.def"
  friend Real cbrt(const Real& x) { return copysign(1, x) * pow(abs(x), 1.0 / 3); }
  friend Real pow(const Real& base, const Real& exponent) { return apply(lamina::pow, base, exponent); }
  friend Real hypot(const Real& a, const Real& b, const Real& c) { return detail::euclidean_norm(std::array{a, b, c}); }

  friend std::ostream& operator<<(std::ostream& out, const Real& x) { return x.print(out); }

 private:
  friend struct detail::RealAccess;
  using UnaryOp = Tensor (*)(const Tensor&);
  using BinaryOp = Tensor (*)(const Operand&, const Operand&);

  static Real apply(UnaryOp op, const Real& x);
  static Real apply(BinaryOp op, const Real& a, const Real& b);
  static Bool test(UnaryOp op, const Real& x);
  static Bool test(BinaryOp op, const Real& a, const Real& b);
  static Real multiply_add(const Real& a, const Real& b, const Real& c);
  Real category() const;
  double read() const;
  std::ostream& print(std::ostream& out) const;

  Tensor tensor_;  // Undefined in a constant.
  double constant_ = 0;
};

// The numbers as a 1-d tensor. Constants take the dtype and the device of the others.
Tensor pack(std::span<const Real> numbers);
inline Tensor pack(std::initializer_list<Real> numbers) { return pack(std::span(numbers.begin(), numbers.size())); }

// The elements, row-major.
std::vector<Real> unpack(const Tensor& input);

namespace detail {

// A constant has no derivative under any transform, so work on it may be skipped. A variable that is 0 still has one.
bool is_constant(const Real& x);
bool is_constant(const Real& x, double value);

// 0, with a derivative of NaN if the cause has one. It marks a point at which a result is not differentiable.
Real unknown_slope(const Real& cause);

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
