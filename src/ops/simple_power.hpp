#pragma once

#include <cmath>
#include <concepts>
#include <optional>

#include "lamina/ops/elementwise.hpp"
#include "src/ops/building_blocks.hpp"

namespace lamina::detail {

// A Tensor or a Real.
template <class T>
concept PowerBase = requires(const T& x) {
  { 1 / sqrt(x * x) } -> std::same_as<T>;
};

// x^n by repeated squaring, for n >= 1.
template <PowerBase T>
T whole_power(const T& x, int n) {
  if (n == 1) return x;
  if (n % 2 != 0) return whole_power(x, n - 1) * x;
  const T root = whole_power(x, n / 2);
  if constexpr (std::same_as<T, Tensor>) return square(root);
  else return root * root;
}

// A cheaper form of pow(x, exponent), where there is one with the same special values and an error of a few ulp. The
// exponent is not 0.
template <PowerBase T>
std::optional<T> simple_power(const T& x, double exponent) {
  if (exponent == std::trunc(exponent) && exponent >= -4 && exponent <= 8)
    return whole_power(exponent < 0 ? 1 / x : x, static_cast<int>(std::abs(exponent)));
  if (std::abs(exponent) != 0.5) return none;
  const T root = sqrt(where(x == -infinity, infinity, x) + 0);  // Unlike sqrt, pow ignores the sign of -inf and -0.
  return exponent < 0 ? 1 / root : root;
}

}  // namespace lamina::detail
