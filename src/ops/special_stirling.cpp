#include "src/ops/special_stirling.hpp"

#include <array>
#include <cmath>
#include <numbers>
#include <span>

#include "lamina/ops/elementwise.hpp"

namespace lamina::detail {
namespace {

// Below this, four terms of a series are more accurate than a difference. Either is right to 3e-13.
constexpr double short_series_radius = 0x1p-10;
// From here on, Stirling's series has converged.
constexpr double stirling_threshold = 10;

// The lowest power comes first.
Tensor horner(const Tensor& x, std::span<const double> coefficients) {
  Tensor sum = x * coefficients.back();
  for (std::size_t k = coefficients.size() - 2; k > 0; --k) sum = (sum + coefficients[k]) * x;
  return sum + coefficients[0];
}

Tensor less_linear(const Tensor& x, const Tensor& whole, const std::array<double, 4>& from_square_on) {
  return where(abs(stop_gradient(x)) < short_series_radius, x * x * horner(x, from_square_on), whole - x);
}

}  // namespace

Tensor log1p_less_linear(const Tensor& x) { return less_linear(x, log1p(x), {-1.0 / 2, 1.0 / 3, -1.0 / 4, 1.0 / 5}); }

Tensor expm1_less_linear(const Tensor& x) { return less_linear(x, expm1(x), {1.0 / 2, 1.0 / 6, 1.0 / 24, 1.0 / 120}); }

// The series is the sum of B(2j) / (2j (2j - 1) p^(2j - 1)).
Tensor stirling_remainder(const Tensor& p) {
  constexpr std::array series{1.0 / 12, -1.0 / 360, 1.0 / 1260, -1.0 / 1680, 1.0 / 1188, -691.0 / 360360, 1.0 / 156};
  const Tensor inverse = 1 / p;
  return where(p < stirling_threshold, lgamma(p) - (p - 0.5) * log(p) + (p - std::log(2 * std::numbers::pi) / 2),
               inverse * horner(square(inverse), series));
}

// The series is 1 / 2p and the sum of B(2j) / (2j p^2j).
Tensor log_less_digamma(const Tensor& p) {
  constexpr std::array series{1.0 / 12, -1.0 / 120, 1.0 / 252, -1.0 / 240, 1.0 / 132, -691.0 / 32760, 1.0 / 12};
  const Tensor inverse = 1 / p;
  return where(p < stirling_threshold, log(p) - digamma(p),
               inverse * (0.5 + inverse * horner(square(inverse), series)));
}

// Towards x = 0 it is a power, whose derivatives are right there too. At 0 itself the base is x alone, since the
// power's infinite slope would spoil the derivatives by all else in it.
Tensor peaked_power(const Tensor& a, const Tensor& x, const Tensor& scale, const Tensor& excess, const Tensor& rest) {
  constexpr double largest_exponent = 600;
  const Tensor is_zero = x == 0;
  const Tensor is_low = excess < -0.5;
  const Tensor base = where(is_zero, x, where(is_low, x * scale * exp(-excess), 1));
  const Tensor exponent = where(is_zero, clamp(a * (log(scale) - excess), none, largest_exponent),
                                where(is_low, 0, a * log1p_less_linear(excess)));
  return pow(base, a) * exp(exponent + rest);
}

// Stirling's formula is taken at p = a + 1, which keeps it smooth down to a = 0.
Tensor gamma_term(const Tensor& a, const Tensor& x, const Tensor& excess) {
  const Tensor p = a + 1;
  const Tensor relative = excess / p;
  return peaked_power(a, x, 1 / p, relative, -relative - stirling_remainder(p)) *
         (std::numbers::inv_sqrtpi / std::numbers::sqrt2 / sqrt(p));
}

}  // namespace lamina::detail
