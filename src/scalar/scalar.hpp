#pragma once

#include <cmath>
#include <cstdint>

// The algorithms of this folder are written once, for numbers, for the compiler's values and for the GPU, so they round
// alike and fail on the same inputs in every mode. They choose by `select`, and never by a branch on a value. A source
// that instantiates them for numbers is compiled without contraction. The GPU gets their text without its includes, so
// they use nothing from namespace std.
//
// These are the functions that they use, for numbers. Another scalar has its own, found by argument-dependent lookup.
namespace lamina::detail::scalar {

template <class T>
concept Number = requires(T x) { static_cast<double>(x); };

template <Number T>
T abs(T x) {
  return static_cast<T>(::fabs(x));
}
template <Number T>
T sqrt(T x) {
  return static_cast<T>(::sqrt(x));
}
inline double log(double x) { return ::log(x); }
inline double floor(double x) { return ::floor(x); }
inline double in_float64(double x) { return x; }

inline double exponent_of(double x) { return ::ilogb(x); }  // x is finite and not 0.
inline double power_of_two(double exponent) { return ::ldexp(1.0, static_cast<int>(exponent)); }

template <Number T>
bool is_nan(T x) {
  return x != x;  // NOLINT(misc-redundant-expression)
}

template <Number T>
T select(bool condition, T if_true, T if_false) {
  return condition ? if_true : if_false;
}

// By arithmetic, since a branch on the choice of a pivot is mispredicted.
inline int32_t select(bool condition, int32_t if_true, int32_t if_false) {
  return if_false ^ (-static_cast<int32_t>(condition) & (if_true ^ if_false));
}

inline bool both(bool a, bool b) { return (static_cast<int>(a) & static_cast<int>(b)) != 0; }
inline bool either(bool a, bool b) { return (static_cast<int>(a) | static_cast<int>(b)) != 0; }

// Whether a condition is known to hold. It only skips work that would change nothing, so `false` is always right.
inline bool surely(bool condition) { return condition; }

// The one loop whose length depends on values. The step returns the next condition, and is harmless once that holds.
// `state` calls its argument on each scalar that the step changes, and that the next step or later code reads.
template <class State, class Step>
void repeat_until(bool is_done, const State& /*state*/, const Step& step) {
  while (!is_done) is_done = step();
}

// A constant of the same type as another scalar.
template <Number T>
T constant_like(double value, T /*other*/) {
  return static_cast<T>(value);
}

// An int32 constant that goes with another scalar.
template <Number T>
int32_t index_like(int64_t value, T /*other*/) {
  return static_cast<int32_t>(value);
}

template <class S>
concept Selectable = requires(S x) {
  x = select(x < x, x + x, x / x);
  x = constant_like(0, x);
  index_like(0, x);
};

template <Selectable S>
S larger(S a, S b) {
  return select(a < b, b, a);
}

// |x|, with NaN as infinity.
template <Selectable S>
S magnitude(S x) {
  return select(is_nan(x), constant_like(INFINITY, x), abs(x));
}

template <class Condition, class S>
void swap_if(Condition condition, S& a, S& b) {
  const S old_a = a;
  a = select(condition, b, a);
  b = select(condition, old_a, b);
}

}  // namespace lamina::detail::scalar
