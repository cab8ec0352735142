#pragma once

// The functions that neither libm nor SLEEF has, in C99. The library compiles this file, and generated code gets the
// definitions that it uses. So each is one paragraph, starts with `static`, has a name with the prefix below, and comes
// after those that it needs. The long ones are not inlined on a GPU, where a kernel with many calls would take minutes
// to compile.

// It is C, and a negated comparison also catches NaN.
// NOLINTBEGIN(modernize-*, readability-implicit-bool-conversion, readability-simplify-boolean-expr)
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

// erfinv(y) / y, for w = -log(1 - y^2) up to 36.
static inline double lm_erfinv_ratio(double w) {
  if (w < 4) return lm_polynomial(w - 2, lm_erfinv_centre, (int)(sizeof lm_erfinv_centre / sizeof(double)));
  return lm_polynomial(sqrt(w) - 4, lm_erfinv_tail, (int)(sizeof lm_erfinv_tail / sizeof(double)));
}

static inline double lm_erfinv(double y) {
  const double size = fabs(y);
  if (!(size < 1)) return size == 1 ? y * INFINITY : NAN;
  return y * lm_erfinv_ratio(-log((1 - y) * (1 + y)));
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

// The derivatives of erfcx obey y(k + 1) = 2 x y(k) + 2 k y(k - 1), where the last term is -2 / sqrt(pi) for k = 0.
#ifdef __CUDACC__
__noinline__
#endif
    static inline double
    lm_erfcx_derivative(double n, double x) {
  const double two_over_root_pi = 1.1283791670955126;
  const int order = (int)n;
  if (isnan(x)) return x;
  if (x < -27) return lm_is_odd(n) ? -HUGE_VAL : HUGE_VAL;
  if (x < 25 && x * sqrt(n) < 2.5) {
    const double square = x * x;
    double value = exp(square) * (1 + fma(x, x, -square)) * erfc(x);
    double last_term = -two_over_root_pi;
    for (int k = 1; k <= order; ++k) {
      const double next = 2 * x * value + last_term;
      last_term = 2 * k * value;
      value = next;
    }
    return value;
  }
  // That would cancel here, so the ratios y(k) / y(k - 1) come from the recurrence run backwards (Miller's method).
  const double root_of_depth = sqrt(n) + 13.5 / x;
  double ratio = 0;
  double product = 1;
  for (int k = (int)(root_of_depth * root_of_depth) + 10; k > 0; --k) {
    ratio = k / (ratio / 2 - x);
    if (k <= order) product *= ratio;
  }
  return product * (two_over_root_pi / 2) / (x - ratio / 2);
}

static inline double lm_ndtri(double p) {
  const double root_two = 1.4142135623730951;
  if (!(p > 0 && p < 1)) return p == 0 || p == 1 ? (p - 0.5) * INFINITY : NAN;
  if (p > 1e-16) return root_two * (2 * p - 1) * lm_erfinv_ratio(-log(4 * p * (1 - p)));
  // Newton's method on log erfc(z) = -t, from the first terms of its asymptotic inverse.
  const double t = -log(2 * p);
  double z = sqrt(t - 0.5 * log(lm_pi * t));
  for (int step = 0; step < 3; ++step) {
    const double scaled = lm_erfcx_derivative(0, z);
    z += (t - z * z + log(scaled)) * scaled * (sqrt(lm_pi) / 2);
  }
  return -root_two * z;
}

// Derivative number n of J0 is the sum of (-1)^k binomial(n, k) J(2k - n) / 2^n, and J(-m) = (-1)^m J(m).
#ifdef __CUDACC__
__noinline__
#endif
    static inline double
    lm_bessel_j_derivative(double n, double x) {
#ifndef __cplusplus
  // They are in every libm, but strict C99 leaves them out of <math.h>.
  extern double j0(double), j1(double), jn(int, double);
#endif
  if (isinf(x)) return 0;
  const int order = (int)n;
  if (order < 2) return order == 0 ? j0(x) : -j1(x);
  double weight = ldexp(lm_is_odd(n) ? -1.0 : 1.0, -order);
  double sum = 0;
  for (int k = 0; 2 * k <= order; ++k) {
    sum += (2 * k == order ? 1 : 2) * weight * jn(order - 2 * k, x);
    weight *= (k - n) / (k + 1);
  }
  return sum;
}

// Derivative number n of I0, whose derivative number 2k at 0 is (1/2) (3/4) ... ((2k - 1) / 2k). No terms cancel.
#ifdef __CUDACC__
__noinline__
#endif
    static inline double
    lm_bessel_i_series(double n, double x) {
  double power = lm_is_odd(n) ? 1 : 0;
  double term = power == 0 ? 1 : x;
  for (int k = 2; k <= n + power; k += 2) term *= (k - 1.0) / k;
  double sum = term;
  while (fabs(term) > fabs(sum) * DBL_EPSILON / 4) {
    power += 2;
    term *= x * x * (n + power - 1) / ((n + power) * (power - 1) * power);
    sum += term;
  }
  return sum;
}

// Derivative number n of exp(-x) I0(x) for x >= 0, which is the mean of (cos t - 1)^n exp(x (cos t - 1)) over t.
#ifdef __CUDACC__
__noinline__
#endif
    static inline double
    lm_scaled_bessel_i(double n, double x) {
  const bool is_near = x < 20 + 2 * n;
  if (is_near && n == 0) return exp(-x) * lm_bessel_i_series(0, x);
  // Near 0 it is a multiple of Kummer's M(1/2, n + 1, 2x). Further out, Watson's lemma gives an asymptotic series.
  double factor = is_near ? exp(-2 * x) : 1 / (sqrt(2 * lm_pi) * sqrt(x));
  for (int k = 1; k <= n; ++k) factor *= (0.5 - k) * (is_near ? 2.0 / k : 1 / x);
  double sum = 1;
  double term = 1;
  for (int k = 1; term > sum * DBL_EPSILON / 4 && (is_near || k < 2 * x); ++k) {
    term *= is_near ? (2 * k - 1) * x / (k * (n + k)) : (k - 0.5) * (n + k - 0.5) / (2 * k * x);
    sum += term;
  }
  return factor * sum;
}

// Derivative number n of exp(-|x|) I0(x). One that jumps at 0 is 0 there.
static inline double lm_scaled_even_bessel_i(double n, double x) {
  return (lm_is_odd(n) ? (x > 0) - (x < 0) : 1) * lm_scaled_bessel_i(n, fabs(x));
}

// The same for I1, which is the derivative of I0.
static inline double lm_scaled_odd_bessel_i(double n, double x) {
  const double size = fabs(x);
  if (n == 0 && size < 20) return exp(-size) * lm_bessel_i_series(1, x);
  return (lm_is_odd(n) ? 1 : (x > 0) - (x < 0)) * (lm_scaled_bessel_i(n, size) + lm_scaled_bessel_i(n + 1, size));
}

static inline double lm_bessel_i_derivative(double n, double x) {
  const double size = fabs(x);
  if (size > 750) return lm_is_odd(n) ? x * INFINITY : INFINITY;
  if (size < 20 || n > 1) return lm_bessel_i_series(n, x);
  const double root = exp(size / 2);  // Its square overflows before the result does.
  return root * (n == 0 ? lm_scaled_even_bessel_i(0, x) : lm_scaled_odd_bessel_i(0, x)) * root;
}

// (1 / gamma(1 + f) - 1) / f for f from 0 to 1, as a polynomial in f - 1/2. It is the interpolant at Chebyshev points,
// computed to 50 digits.
static const double lm_inverse_factorial[] = {
    0.2567583341910252,     -0.5958657212726165,    0.13842257149414397,     0.07335890909958107,
    -0.04478409770374363,   0.005257856670427106,   0.0027100823125890965,   -0.0011787017403857092,
    0.00013594297485081477, 3.282929738152374e-05,  -1.4948213498111497e-05, 2.1027682881012655e-06,
    1.0701083488655583e-07, -9.791352326320048e-08, 1.7180344640523823e-08,  -6.992674030997718e-10};

// log gamma(1 + a) for 0 <= a < 20. Unlike lgamma(1 + a), it keeps the digits of a tiny a, and sets no global.
static inline double lm_log_factorial(double a) {
  double product = 1;
  while (a >= 1) product *= a--;
  const int count = (int)(sizeof lm_inverse_factorial / sizeof(double));
  const double excess = a * lm_polynomial(a - 0.5, lm_inverse_factorial, count);
  return product == 1 ? -log1p(excess) : log(product / (1 + excess));
}

// log(x / a) - (x - a) / a. Near x = a it uses the logarithm's series as 2 atanh(t), whose first term cancels exactly.
static inline double lm_log_less_linear(double a, double x) {
  const double excess = (x - a) / a;
  if (fabs(excess) > 0.25) return log(x / a) - excess;
  const double t = excess / (2 + excess);
  double series = 0;
  for (int k = 21; k >= 3; k -= 2) series = series * t * t + 2.0 / k;
  return t * (series * t * t - excess);
}

// log(x^a exp(-x) / gamma(1 + a)). For a large a, Stirling's series keeps the large terms from cancelling.
static inline double lm_log_gamma_term(double a, double x) {
  if (a < 20) return a * log(x) - x - lm_log_factorial(a);
  const double inverse = 1 / a;
  double series = 0;
  for (int j = 6; j > 0; --j) series = series * inverse * inverse + lm_bernoulli[j - 1] / (2 * j * (2 * j - 1));
  return a * lm_log_less_linear(a, x) - 0.5 * (log(2 * lm_pi) + log(a)) - series * inverse;
}

// The Taylor coefficients of eta / m from the first power on, where eta^2 / 2 = m - log(1 + m). They were computed as
// fractions, from m m' = eta (1 + m).
static const double lm_temme_series[] = {
    -0.3333333333333333,    0.08333333333333333,    -0.014814814814814815,   0.0011574074074074073,
    0.0003527336860670194,  -0.0001787551440329218, 3.919263178522438e-05,   -2.185448510679992e-06,
    -1.85406221071516e-06,  8.296711340953087e-07,  -1.7665952736826078e-07, 6.707853543401498e-09,
    1.0261809784240309e-08, -4.382036018453353e-09, 9.14769958223679e-10,    -2.5514193994946248e-11,
    -5.830772132550426e-11, 2.4361948020667415e-11, -5.0276692801141755e-12, 1.1004392031956135e-13,
    3.371763262400985e-13,  -1.392388722418162e-13, 2.8534893807047445e-14};

// A tail of the gamma distribution by Temme's uniform expansion, for a >= 20 and x within 55% of it.
static inline double lm_gamma_tail_near_mean(double a, double x, bool is_upper) {
  const double exponent = lm_log_less_linear(a, x);
  const double eta = copysign(sqrt(-2 * exponent), x - a);
  // The correction's coefficients obey c(m) = series(m) + (m + 2) c(m + 2) / a.
  double current = 0;
  double previous = 0;
  double sum = 0;
  for (int m = (int)(sizeof lm_temme_series / sizeof(double)) - 1; m >= 0; --m) {
    const double next = lm_temme_series[m] + (m + 2) / a * previous;
    previous = current;
    current = next;
    sum = sum * eta + current;
  }
  const double correction = exp(a * exponent) / (sqrt(2 * lm_pi) * sqrt(a)) * sum / (1 + previous / a);
  const double sign = is_upper ? 1 : -1;
  return 0.5 * erfc(sign * eta * sqrt(a / 2)) + sign * correction;
}

// Q(a, x) for a < 1 and x < 2, from the alternating series of P. Every term is a multiple of a, so nothing is lost to 1
// - P.
static inline double lm_gamma_upper_tail_near_zero(double a, double x) {
  double sum = 0;
  double term = -x;
  for (int k = 1; fabs(term) > x * DBL_EPSILON / 16; ++k) {
    sum += term / (a + k);
    term *= -x / (k + 1);
  }
  const double log_first = a * log(x) - lm_log_factorial(a);
  return -expm1(log_first) - exp(log_first) * a * sum;
}

// P(a, x) over x^a exp(-x) / gamma(1 + a), by its series.
static inline double lm_gamma_lower_ratio(double a, double x) {
  double sum = 1;
  double term = 1;
  for (int k = 1; term > sum * DBL_EPSILON / 4; ++k) {
    term *= x / (a + k);
    sum += term;
  }
  return sum;
}

// Q(a, x) over the same. Legendre's continued fraction is summed by Steed's method.
static inline double lm_gamma_upper_ratio(double a, double x) {
  double inverse = 1 / (x - a + 1);
  double term = inverse;
  double sum = term;
  for (int k = 1; fabs(term) > sum * DBL_EPSILON / 4; ++k) {
    const double part = k * (a - k) * inverse;
    inverse = 1 / (x - a + (2 * k + 1) + part);
    term *= -part * inverse;
    sum += term;
  }
  return a * sum;
}

// The regularised incomplete gamma function: Q(a, x) if upper, and else P(a, x).
#ifdef __CUDACC__
__noinline__
#endif
    static inline double
    lm_gamma_tail(double a, double x, bool is_upper) {
  if (!(a >= 0 && x >= 0) || (a == x && (a == 0 || isinf(a)))) return NAN;
  if (a == 0 || x == 0 || isinf(a) || isinf(x)) return (x < a) == is_upper ? 1 : 0;
  if (a >= 20 && fabs(x - a) < 0.55 * a) return lm_gamma_tail_near_mean(a, x, is_upper);
  if (is_upper && a < 1 && x < 2) return lm_gamma_upper_tail_near_zero(a, x);
  const bool is_above = x >= 2 && x >= a + 1;
  const double term = exp(lm_log_gamma_term(a, x));
  const double tail = term == 0 ? 0 : term * (is_above ? lm_gamma_upper_ratio(a, x) : lm_gamma_lower_ratio(a, x));
  return is_above == is_upper ? fmin(tail, 1.0) : 1 - tail;
}

// log(x / (a + 1)) for the x with P(a, x) = u, where a > 0 and 1e-17 < u < 1. In that form it neither underflows for a
// tiny a nor rounds to the mean for a huge one.
#ifdef __CUDACC__
__noinline__
#endif
    static inline double
    lm_gamma_log_quantile(double a, double u) {
  if (!(a > 0 && a < INFINITY && u > 0 && u < 1)) return NAN;
  const double scale = a + 1;
  double z = -HUGE_VAL;
  if (a < 20) {
    // The first term of the series, x^a / gamma(1 + a), gives a lower bound that is exact for a tiny x.
    z = (log(u) + lm_log_factorial(a)) / a - log1p(a);
    if (z < -40) return z;
    z += exp(z);
  }
  // Wilson and Hilferty: the cube root of x is nearly normal.
  const double deviation = lm_ndtri(u) / (3 * sqrt(a)) - 1 / a / 9;
  if (deviation > -1) z = fmax(z, 3 * log1p(deviation) - log1p(1 / a));
  if (a > 1e12) return z;
  // Halley's method on the logarithm of the smaller tail, which is concave in z.
  const bool is_upper = u > 0.5;
  for (int round = 0; round < 40; ++round) {
    const double x = scale * exp(z);
    const double tail = lm_gamma_tail(a, x, is_upper);
    const double slope = (is_upper ? -a : a) * exp(lm_log_gamma_term(a, x)) / tail;
    const double newton = log((is_upper ? 1 - u : u) / tail) / slope;
    const double step = newton / fmax(0.5, 1 + newton * (a - x - slope) / 2);
    z += fmin(step, 2.0);
    if (!(step * step * scale > 1e-10)) break;
  }
  return z;
}

// NOLINTEND(modernize-*, readability-implicit-bool-conversion, readability-simplify-boolean-expr)
