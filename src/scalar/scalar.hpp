#pragma once

#include <cmath>
#include <concepts>
#include <cstdint>

// The algorithms of this folder are written once, for numbers and for the compiler's values, so they round alike and
// fail on the same inputs in every mode. They never branch on a value. A source that instantiates them for numbers is
// compiled without contraction.
//
// These are the functions that they use, for numbers. Another scalar has its own, found by argument-dependent lookup.
namespace lamina::detail::scalar {

using std::abs;
using std::isnan;
using std::log;
using std::sqrt;

template <std::floating_point T>
T select(bool condition, T if_true, T if_false) {
  return condition ? if_true : if_false;
}

// By arithmetic, since a branch on the choice of a pivot is mispredicted.
inline std::int32_t select(bool condition, std::int32_t if_true, std::int32_t if_false) {
  return if_false + static_cast<std::int32_t>(condition) * (if_true - if_false);
}

inline bool both(bool a, bool b) { return (static_cast<int>(a) & static_cast<int>(b)) != 0; }
inline bool either(bool a, bool b) { return (static_cast<int>(a) | static_cast<int>(b)) != 0; }

// A constant of the same type as another scalar.
template <std::floating_point T>
T constant_like(double value, T /*other*/) {
  return static_cast<T>(value);
}

// An int32 constant that goes with another scalar.
template <class T>
  requires std::is_arithmetic_v<T>
std::int32_t index_like(std::int64_t value, T /*other*/) {
  return static_cast<std::int32_t>(value);
}

inline double in_float64(double x) { return x; }

template <class S>
concept Selectable = requires(S x) {
  { select(x < x, x + x, x / x) } -> std::same_as<S>;
  { constant_like(0, x) } -> std::same_as<S>;
  index_like(0, x);
};

}  // namespace lamina::detail::scalar
