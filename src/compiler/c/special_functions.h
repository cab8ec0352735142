#pragma once

// The functions that neither libm nor SLEEF has, in C99. The library compiles this file, and generated code gets the
// definitions that it uses. So each is one paragraph, starts with `static`, has a name with the prefix below, and comes
// after those that it needs.

// NOLINTBEGIN(modernize-*)
#include <float.h>
#include <math.h>
#include <stdbool.h>
#include <stdint.h>

static inline int64_t lm_bits_of(double x) {
  const union {
    double from;
    int64_t to;
  } both = {x};
  return both.to;
}

static inline double lm_with_bits(int64_t x) {
  const union {
    int64_t from;
    double to;
  } both = {x};
  return both.to;
}

static const double lm_pi = 3.141592653589793;

// The Bernoulli numbers B(2), B(4), ...
static const double lm_bernoulli[10] = {1.0 / 6,       -1.0 / 30, 1.0 / 42,      -1.0 / 30,     5.0 / 66,
                                        -691.0 / 2730, 7.0 / 6,   -3617.0 / 510, 43867.0 / 798, -174611.0 / 330};

// erfinv(y) / y as polynomials, lowest power first, where w = -log(1 - y^2): in w - 2 up to w = 4, and from there in
// sqrt(w) - 4. Each is the Chebyshev series, computed to 40 digits and cut off at double precision.
static const double lm_erfinv_centre[] = {
    1.3772152115148184,      0.24976806887075081,     -0.001968143541781632,  -0.00169214836977081,
    0.00021593778928152702,  7.5815503738158815e-06,  -4.874470706525698e-06, 3.1694288966981394e-07,
    6.906216091011562e-08,   -1.289605182424938e-08,  -2.563393500225632e-10, 2.9392340169558057e-10,
    -2.122917511777252e-11,  -4.3327489645187055e-12, 8.436753031120145e-13,  1.7604145605831797e-14,
    -1.9359469365902712e-14, 1.222719405955743e-15,   2.5884910352444674e-16, -3.4136406502032177e-17};

static const double lm_erfinv_tail[] = {
    3.839783797411554,       1.0094932532454244,     0.001259847267086683,    -0.000868991805190024,
    0.00032095504422535444,  -0.0001178647901342463, 5.5674949004966986e-05,  -3.2549189055397635e-05,
    1.86720926649801e-05,    -8.879598733227635e-06, 3.014837728077293e-06,   -4.1583591015348066e-07,
    -2.7482086182546836e-07, 2.3915561803466717e-07, -9.362064849024297e-08,  1.4895653796066136e-08,
    5.500475412406528e-09,   -4.613426521494496e-09, 1.5105689452842187e-09,  -1.966143104241816e-10,
    -8.683575927566622e-11,  7.910432851476381e-11,  -1.8881942513889407e-11, -8.518182792557768e-12,
    2.872459166593832e-12,   2.422686738032241e-12,  -6.805846767025195e-13,  -5.412120039827727e-13,
    1.783433029021624e-13,   6.006296074996212e-14,  -2.4342673069072325e-14, -3.2730633552241633e-15,
    1.6456949227981372e-15,  7.016402639345648e-17,  -4.518713666754176e-17};

static inline double lm_polynomial(double x, const double* coefficients, int count) {
  double sum = 0;
  while (count > 0) sum = sum * x + coefficients[--count];
  return sum;
}

static inline bool lm_is_odd(double whole) { return floor(whole / 2) * 2 != whole; }

static inline double lm_whole_power(double x, double n) {
  if (n > 16) return pow(x, n);
  if (n == 2) return x * x;
  double power = 1;
  for (int i = 0; i < n; ++i) power *= x;
  return power;
}

static inline double lm_digamma(double x) {
  if (x == 0) return -1 / x;
  if (x < 0) {
    const double offset = x - round(x);
    return offset == 0 ? NAN : lm_digamma(1 - x) - lm_pi / tan(lm_pi * offset);
  }
  // psi(x) = psi(x + 1) - 1 / x, until psi(x) ~ log x - 1 / 2x - sum B(2j) / (2j x^2j) has converged.
  double numerator = 0;
  double denominator = 1;
  while (x < 10) {
    numerator = numerator * x + denominator;
    denominator *= x++;
  }
  const double inverse_square = 1 / (x * x);
  static const double terms[8] = {1.0 / 12,  -1.0 / 120,     1.0 / 252, -1.0 / 240,
                                  1.0 / 132, -691.0 / 32760, 1.0 / 12,  -3617.0 / 8160};
  const double series = lm_polynomial(inverse_square, terms, 8) * inverse_square;
  return log(x) - 0.5 / x - series - numerator / denominator;
}

// n! / x^n, also where either part alone is out of range.
static inline double lm_factorial_over_power(double n, double x) {
  if (n > 1000) return exp(n * (log(n / x) - 1) + 0.5 * log(2 * lm_pi * n) + (1 - 1 / (30 * n * n)) / (12 * n));
  // Small and large factors are paired, so the running product moves steadily towards the result.
  double product = lm_is_odd(n) ? (n + 1) / 2 / x : 1;
  for (int k = 1; 2 * k <= n; ++k) product *= (k / x) * ((n + 1 - k) / x);
  return product;
}

// |polygamma(n, x)| = n! sum 1 / (x + k)^(n + 1) over k >= 0, for n >= 1 and x >= 0.
static inline double lm_polygamma_magnitude(double n, double x) {
  if (x == 0 || x == INFINITY) return 1 / fabs(x);
  // The terms are relative to the first. They are summed until they vanish or the Euler-Maclaurin tail converges.
  double sum = 0;
  double term = 1;
  double at = x;
  for (int k = 1; at < n + 11 && term > DBL_EPSILON / 16 && k < 100; ++k) {
    sum += term;
    at = x + k;
    term = lm_whole_power(x / at, n + 1);
  }
  if (at >= n + 11) {
    double tail = 0.5;
    const double inverse = 1 / at;
    double factor = (n + 1) / 2 * inverse;
#pragma GCC unroll 10
    for (int j = 1; j <= 10; ++j) {
      tail += lm_bernoulli[j - 1] * factor;
      factor *= ((n + 2 * j) * inverse) * ((n + 2 * j + 1) * inverse) * (1.0 / ((2 * j + 1) * (2 * j + 2)));
    }
    sum += term * (at / n + tail);
  }
  return lm_factorial_over_power(n, x) * (sum / x);
}

static inline double lm_erfinv(double y) {
  const double size = fabs(y);
  if (!(size < 1)) return size == 1 ? y * INFINITY : NAN;
  const double w = -log((1 - y) * (1 + y));
  if (w < 4) return y * lm_polynomial(w - 2, lm_erfinv_centre, (int)(sizeof lm_erfinv_centre / sizeof(double)));
  return y * lm_polynomial(sqrt(w) - 4, lm_erfinv_tail, (int)(sizeof lm_erfinv_tail / sizeof(double)));
}

static inline double lm_polygamma(double n, double x) {
  if (isnan(x) || x == -HUGE_VAL) return NAN;
  if (n == 0) return lm_digamma(x);
  const double sign = lm_is_odd(n) ? 1 : -1;
  if (x >= 0) return sign * lm_polygamma_magnitude(n, x);
  // The terms of the sum lie on both sides of 0. The negative ones are a whole sum less its tail.
  const double gap = ceil(x) - x;
  if (gap == 0) return sign * INFINITY;
  return sign * lm_polygamma_magnitude(n, 1 - gap) + lm_polygamma_magnitude(n, gap) - lm_polygamma_magnitude(n, 1 - x);
}

static inline double lm_sinc_derivative(double n, double x) {
  if (isinf(x)) return 0;
  const double t = lm_pi * x;
  const int order = (int)n;
  double value = 0;  // The derivative of sin(t) / t.
  if (fabs(t) < 1 + n / 2) {
    // The sum of t^k / k! cos((n + k) pi / 2) / (n + k + 1), in which every other term is 0.
    double term = order % 2 == 0 ? 1 : -t;
    if (order % 4 >= 2) term = -term;
    for (int k = order % 2; fabs(term) > fabs(value) * DBL_EPSILON / 4; k += 2) {
      value += term / (order + k + 1);
      term *= -t * t / ((k + 1) * (k + 2));
    }
  } else {
    // Differentiating t f = sin t gives t f(k) + k f(k - 1) = sin(t + k pi / 2). Reducing x first is exact.
    const double whole = round(x);
    const double sign = lm_is_odd(whole) ? -1 : 1;
    const double sine = sign * sin(lm_pi * (x - whole));
    const double cosine = order == 0 ? 0 : sign * sin(lm_pi * (0.5 - fabs(x - whole)));
    const double cycle[4] = {sine, cosine, -sine, -cosine};
    for (int k = 0; k <= order; ++k) value = (cycle[k % 4] - k * value) / lm_pi / x;
  }
  return lm_whole_power(lm_pi, n) * value;
}

// NOLINTEND(modernize-*)
