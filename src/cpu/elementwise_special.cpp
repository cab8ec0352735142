#include "src/cpu/elementwise_special.hpp"

#include <cfloat>
#include <cmath>
#include <numbers>

namespace lamina::detail::host {
namespace {

using std::numbers::pi;

// The Bernoulli numbers B(2), B(4), ...
constexpr int bernoulli_count = 10;
constexpr double bernoulli[bernoulli_count] = {1.0 / 6,       -1.0 / 30, 1.0 / 42,      -1.0 / 30,     5.0 / 66,
                                               -691.0 / 2730, 7.0 / 6,   -3617.0 / 510, 43867.0 / 798, -174611.0 / 330};

bool is_odd(double whole) { return std::floor(whole / 2) * 2 != whole; }

double whole_power(double x, double n) {
  if (n > 16) return std::pow(x, n);
  double power = 1;
  for (int i = 0; i < n; ++i) power *= x;
  return power;
}

double digamma(double x) {
  if (x == 0) return -1 / x;
  if (x < 0) {
    const double offset = x - std::round(x);
    return offset == 0 ? NAN : digamma(1 - x) - pi / std::tan(pi * offset);
  }
  // psi(x) = psi(x + 1) - 1 / x, until psi(x) ~ log x - 1 / 2x - sum B(2j) / (2j x^2j) has converged.
  double steps = 0;
  while (x < 10) steps += 1 / x++;
  const double inverse_square = 1 / (x * x);
  double series = 0;
  for (int j = 8; j >= 1; --j) series = (series + bernoulli[j - 1] / (2 * j)) * inverse_square;
  return std::log(x) - 0.5 / x - series - steps;
}

// n! / x^n, also where either part alone is out of range.
double factorial_over_power(double n, double x) {
  if (n > 1000)
    return std::exp(n * (std::log(n / x) - 1) + 0.5 * std::log(2 * pi * n) + (1 - 1 / (30 * n * n)) / (12 * n));
  // Small and large factors are paired, so the running product moves steadily towards the result.
  double product = is_odd(n) ? (n + 1) / 2 / x : 1;
  for (int k = 1; 2 * k <= n; ++k) product *= (k / x) * ((n + 1 - k) / x);
  return product;
}

// |polygamma(n, x)| = n! sum 1 / (x + k)^(n + 1) over k >= 0, for n >= 1 and x >= 0.
double polygamma_magnitude(double n, double x) {
  if (x == 0 || x == INFINITY) return 1 / std::fabs(x);
  // The terms are relative to the first. They are summed until they vanish or the Euler-Maclaurin tail converges.
  double sum = 0;
  double term = 1;
  double at = x;
  for (int k = 1; at < n + 11 && term > DBL_EPSILON / 16 && k < 100; ++k) {
    sum += term;
    at = x + k;
    term = whole_power(x / at, n + 1);
  }
  if (at >= n + 11) {
    double tail = 0.5;
    double factor = (n + 1) / (2 * at);
    for (int j = 1; j <= bernoulli_count; ++j) {
      tail += bernoulli[j - 1] * factor;
      factor *= ((n + 2 * j) / at) * ((n + 2 * j + 1) / at) / ((2 * j + 1) * (2 * j + 2));
    }
    sum += term * (at / n + tail);
  }
  return factorial_over_power(n, x) * (sum / x);
}

}  // namespace

double erfinv(double y) {
  const double size = std::fabs(y);
  if (!(size < 1)) return size == 1 ? y * INFINITY : NAN;
  // Winitzki's approximation is good to 0.2%, and each of Halley's steps triples the digits.
  const double w = -std::log1p(-size * size);
  const double middle = 2 / (pi * 0.147) - w / 2;
  double x =
      size < 0.01 ? size / (2 * std::numbers::inv_sqrtpi) : std::sqrt(std::sqrt(middle * middle + w / 0.147) - middle);
  for (int step = 0; step < (size < 0.99 ? 2 : 3); ++step) {
    const double excess = size < 0.5 ? std::erf(x) - size : (1 - size) - std::erfc(x);
    x -= excess / (2 * std::numbers::inv_sqrtpi * std::exp(-x * x) + x * excess);
  }
  return std::copysign(x, y);
}

double polygamma(double n, double x) {
  if (std::isnan(x) || x == -INFINITY) return NAN;
  if (n == 0) return digamma(x);
  const double sign = is_odd(n) ? 1 : -1;
  if (x >= 0) return sign * polygamma_magnitude(n, x);
  // The terms of the sum lie on both sides of 0. The negative ones are a whole sum less its tail.
  const double gap = std::ceil(x) - x;
  if (gap == 0) return sign * INFINITY;
  return sign * polygamma_magnitude(n, 1 - gap) + polygamma_magnitude(n, gap) - polygamma_magnitude(n, 1 - x);
}

double sinc_derivative(double n, double x) {
  if (std::isinf(x)) return 0;
  const double t = pi * x;
  const int order = static_cast<int>(n);
  double value = 0;  // The derivative of sin(t) / t.
  if (std::fabs(t) < 1 + n / 2) {
    // The sum of t^k / k! cos((n + k) pi / 2) / (n + k + 1), in which every other term is 0.
    double term = order % 2 == 0 ? 1 : -t;
    if (order % 4 >= 2) term = -term;
    for (int k = order % 2; std::fabs(term) > std::fabs(value) * DBL_EPSILON / 4; k += 2) {
      value += term / (order + k + 1);
      term *= -t * t / ((k + 1) * (k + 2));
    }
  } else {
    // Differentiating t f = sin t gives t f(k) + k f(k - 1) = sin(t + k pi / 2). Reducing x first is exact.
    const double whole = std::round(x);
    const double sign = is_odd(whole) ? -1 : 1;
    const double sine = sign * std::sin(pi * (x - whole));
    const double cosine = order == 0 ? 0 : sign * std::sin(pi * (0.5 - std::fabs(x - whole)));
    const double cycle[4] = {sine, cosine, -sine, -cosine};
    for (int k = 0; k <= order; ++k) value = (cycle[k % 4] - k * value) / pi / x;
  }
  return whole_power(pi, n) * value;
}

}  // namespace lamina::detail::host
