#pragma once

#include <cstddef>
#include <limits>
#include <numbers>

#include "src/cpu/simd/elementwise_coefficients.hpp"
#include "src/cpu/simd/elementwise_vectors.hpp"

// The functions that are hot enough to inline, or that SLEEF lacks. Each holds for every input.
namespace lamina::detail::host {
namespace {  // NOLINT(misc-anonymous-namespace-in-header): each instruction set needs its own copy.

template <FloatVector V>
using Limits = std::numeric_limits<Lane<V>>;

template <FloatVector V>
constexpr int fraction_bits = Limits<V>::digits - 1;

template <FloatVector V>
constexpr Lane<V> infinity = Limits<V>::infinity();

// From here up every number is whole.
template <FloatVector V>
constexpr Lane<V> first_without_fraction = per_type<V>(0x1p52, 0x1p23);

// log 2 in two parts. The first is short, so its product with an exponent is exact.
template <FloatVector V>
constexpr Lane<V> ln2_high = per_type<V>(0x1.62e42fefp-1, 0x1.62e4p-1);  // NOLINT(modernize-use-std-numbers)
template <FloatVector V>
constexpr Lane<V> ln2_low = per_type<V>(0x1.473de6af278edp-34, 0x1.7f7d1cp-20);

// The high even and odd terms are summed apart, which halves the chain of dependent steps.
template <FloatVector V, std::size_t size>
V polynomial(V x, const Lane<V> (&c)[size]) {
  static_assert(size >= 4);
  const V square = x * x;
  V chains[2] = {c[size - 1] - V{}, c[size - 2] - V{}};
#pragma GCC unroll 32
  for (std::size_t k = 2; k < size - 2; ++k) chains[k % 2] = chains[k % 2] * square + c[size - 1 - k];
  return ((chains[size % 2] * x + chains[1 - size % 2]) * x + c[1]) * x + c[0];
}

template <FloatVector V, std::size_t m, std::size_t n>
V polynomial(V x, const double (&for_double)[m], const float (&for_float)[n]) {
  if constexpr (std::is_same_v<V, Doubles>) return polynomial(x, for_double);
  else return polynomial(x, for_float);
}

// One-sided clamps that leave NaN alone.
template <FloatVector V>
V at_most(V x, Lane<V> high) {
  return high < x ? high : x;
}

template <FloatVector V>
V at_least(V x, Lane<V> low) {
  return x < low ? low : x;
}

template <FloatVector V>
V round(V x) {
  constexpr Lane<V> shift = first_without_fraction<V>;
  return abs(x) < shift ? copysign(abs(x) + shift - shift, x) : x;
}

template <FloatVector V>
V floor(V x) {
  const V nearest = round(x);
  return nearest > x ? nearest - 1 : nearest;
}

// x 2^n, for a whole n within twice the range of exponents.
template <FloatVector V>
V scale(V x, V n) {
#ifdef __AVX512F__
  if constexpr (std::is_same_v<V, Doubles>) return _mm512_maskz_scalef_pd(0xFF, x, n);
  else return _mm512_maskz_scalef_ps(0xFFFF, x, n);
#else
  // Adding this rounds, and leaves the biased exponent in the lowest bits.
  constexpr Lane<V> shift = first_without_fraction<V> + (Limits<V>::max_exponent - 1);
  const auto power = [](V shifted) { return from_bits<V>((bits_of(shifted) & 0x7FF) << fraction_bits<V>); };
  const V half = n / 2 + shift;
  return x * power(half) * power(n - (half - shift) + shift);
#endif
}

// exp(high + low) = 2^exponent (1 + excess)
template <FloatVector V>
struct Exponential {
  V exponent, excess;
};

// Past this, exp is 0 or infinite.
template <FloatVector V>
constexpr Lane<V> exp_range = per_type<V>(750, 105);

template <FloatVector V>
V nearest_small(V x) {
  constexpr Lane<V> shift = Lane<V>{1.5} * first_without_fraction<V>;
  return x + shift - shift;
}

template <FloatVector V>
V expm1_near_zero(V r) {
  return r + r * r * polynomial(r, coefficients::exp_double, coefficients::exp_float);
}

template <FloatVector V>
Exponential<V> exponential(V high, V low) {
  const V n = nearest_small((high + low) * std::numbers::log2e_v<Lane<V>>);
  return {n, expm1_near_zero((high - n * ln2_high<V>)+(low - n * ln2_low<V>))};
}

template <FloatVector V>
Exponential<V> exponential(V x) {
  return exponential(x, -V{});  // Adding -0 changes nothing, so the compiler drops it.
}

template <FloatVector V>
V exp(V x) {
  const auto [n, excess] = exponential(at_least(at_most(x, exp_range<V>), -exp_range<V>));
  return scale(1 + excess, n);
}

template <FloatVector V>
V exp2(V x) {
  constexpr Lane<V> range = per_type<V>(1100, 160);
  x = at_least(at_most(x, range), -range);
  const V n = nearest_small(x);
  return scale(1 + expm1_near_zero((x - n) * std::numbers::ln2_v<Lane<V>>), n);
}

// 2^n (1 - 2^-n + excess)
template <FloatVector V>
V expm1(V x) {
  const auto [n, excess] = exponential(at_least(at_most(x, exp_range<V>), Lane<V>{-40}));
  return copysign(scale(1 - scale(broadcast<V>(1), -n) + excess, n), x);
}

template <FloatVector V>
V tanh(V x) {
  const auto [n, excess] = exponential(at_most(2 * abs(x), Lane<V>{40}));
  const V power = scale(broadcast<V>(1), n);
  const V e = power * excess + (power - 1);  // expm1(2 |x|)
  return copysign(e / (e + 2), x);
}

// exp(x) / 2, which is finite a little further than exp.
template <FloatVector V>
V half_exp(V x) {
  const auto [n, excess] = exponential(at_most(x, exp_range<V>));
  return scale(1 + excess, n - 1);
}

template <FloatVector V>
V cosh(V x) {
  const V half = half_exp(abs(x));
  return half + Lane<V>{0.25} / half;
}

template <FloatVector V>
V sigmoid(V x) {
  const V e = exp(-abs(x));
  return (x < 0 ? e : 1) / (1 + e);
}

template <FloatVector V>
V sech_squared(V x) {
  const V e = exp(-2 * abs(x));
  return 4 * e / (1 + e * (2 + e));
}

// log(x) + correction, where the correction is within the rounding of x.
template <FloatVector V>
V corrected_log(V x, V correction) {
  // x = 2^n (1 + f), with 1 + f between the roots of 1/2 and 2.
  constexpr Lane<V> smallest_normal = Limits<V>::min();
  constexpr Lane<V> shift = first_without_fraction<V>;
  const Bits<V> root_half = bits_of(broadcast<V>(std::numbers::sqrt2 / 2));
  const Bits<V> fraction = bits_of(broadcast<V>(smallest_normal)) - 1;
  const Bits<V> is_subnormal = x < smallest_normal;
  const Bits<V> offset = bits_of(abs(is_subnormal ? x * shift : x)) - root_half;
  const V f = from_bits<V>((offset & fraction) + root_half) - 1;
  const V shifted = from_bits<V>(bits_of(broadcast<V>(1.5 * shift)) + (offset >> fraction_bits<V>));
  const V n = shifted - (is_subnormal ? broadcast<V>(1.5 * shift + fraction_bits<V>) : broadcast<V>(1.5 * shift));

  // log(1 + f) = 2 atanh(s), arranged so that the exact f is the leading term.
  const V s = f / (2 + f);
  const V half_square = f * f / 2;
  const V series = s * s * polynomial(s * s, coefficients::log_double, coefficients::log_float);
  const V y = n * ln2_high<V> + (f - (half_square - (s * (half_square + series) + (n * ln2_low<V> + correction))));

  constexpr Lane<V> not_a_number = Limits<V>::quiet_NaN();
  const V limit = x == 0 ? broadcast<V>(-infinity<V>) : broadcast<V>(not_a_number);
  const V unless_huge = x > 0 ? y : limit;
  return x == infinity<V> ? x : unless_huge;
}

template <FloatVector V>
V log(V x) {
  return corrected_log(x, -V{});
}

template <FloatVector V>
V log1p(V x) {
  const V sum = 1 + x;
  return sum == 1 ? x : corrected_log(sum, (x - (sum - 1)) / sum);
}

template <FloatVector V>
V logaddexp(V a, V b) {
  const V gap = a == b ? V{} : -abs(a - b);  // Equal infinities are no distance apart.
  return max(a, b) + log1p(exp(gap));
}

#if defined(__FMA__) || defined(__aarch64__)
// sin(x + quarter_turns pi / 2) for a moderate x. With pi / 2 in three parts, x = n pi / 2 + r + rest.
template <FloatVector V>
V turned_sine(V x, int quarter_turns) {
  constexpr Lane<V> shift = Lane<V>{1.5} * first_without_fraction<V>;
  const V shifted = x * (2 * std::numbers::inv_pi_v<Lane<V>>)+shift;
  const V minus_n = shift - shifted;
  const V second = broadcast<V>(per_type<V>(0x1.1a62633145c07p-54, -0x1.777a5cp-25));
  const V rough = fused_multiply_add(minus_n, broadcast<V>(std::numbers::pi / 2), x);
  const V r = fused_multiply_add(minus_n, second, rough);
  const V rest =
      minus_n * per_type<V>(-0x1.f1976b7ed8fbcp-110, -0x1.ee59dap-50) + fused_multiply_add(minus_n, second, rough - r);

  const V z = r * r;
  const V sine = r + (r * z * polynomial(z, coefficients::sin_double, coefficients::sin_float) + rest);
  const V cosine = 1 - (z / 2 + r * rest - z * z * polynomial(z, coefficients::cos_double, coefficients::cos_float));
  const Bits<V> quadrant = bits_of(shifted) + quarter_turns;
  const V size = (quadrant & 1) == 0 ? sine : cosine;
  return (quadrant & 2) == 0 ? size : -size;
}

#endif

template <FloatVector V>
struct SineAndCosine {
  V sine, cosine;
};

// Where only one is used, the compiler drops most of the other.
template <FloatVector V>
SineAndCosine<V> sin_and_cos(V x) {
#if defined(__FMA__) || defined(__aarch64__)
  const SineAndCosine<V> near{x == 0 ? x : turned_sine(x, 0), turned_sine(x, 1)};
  const Bits<V> is_far = abs(x) > per_type<V>(0x1p30, 0x1p12);
  if (!any_lane(is_far)) [[likely]]
    return near;
  return {is_far ? sleef::sin(x) : near.sine, is_far ? sleef::cos(x) : near.cosine};
#else
  return {sleef::sin(x), sleef::cos(x)};
#endif
}

// For |x| <= 1.
template <FloatVector V>
V erf_near_zero(V x) {
  return x * polynomial(x * x, coefficients::erf_double, coefficients::erf_float);
}

// For x >= 0.5.
template <FloatVector V>
V erfc_tail(V x) {
  x = at_most(x, per_type<V>(28, 10.5));
  const V inverse = 1 / (x + 2);
  const V factor = inverse * polynomial((x - 2) * inverse, coefficients::erfc_double, coefficients::erfc_float);
  // The square of the upper half of x's digits is exact.
  const V upper = from_bits<V>(bits_of(x) & -(1 << (fraction_bits<V> / 2 + 1)));
  const auto [n, excess] = exponential(-upper * upper, (upper - x) * (upper + x));
  return scale(factor + factor * excess, n);
}

template <FloatVector V>
V erf(V x) {
  return abs(x) < 1 ? erf_near_zero(x) : copysign(1 - erfc_tail(abs(x)), x);
}

template <FloatVector V>
V erfc(V x) {
  const V tail = erfc_tail(abs(x));
  const V reflected = x < 0 ? 2 - tail : tail;
  return abs(x) < Lane<V>{0.5} ? 1 - erf_near_zero(x) : reflected;
}

template <FloatVector V>
V hypot(V a, V b) {
  // Scaling by a power of two keeps the squares in range.
  constexpr Lane<V> limit = per_type<V>(0x1p450, 0x1p45);
  constexpr Lane<V> factor = per_type<V>(0x1p700, 0x1p100);
  const V size = abs(a) + abs(b);
  const auto by_size = [&](Lane<V> if_small, Lane<V> if_large) {
    const V unless_large = size < 1 / limit ? if_small : broadcast<V>(1);
    return size > limit ? if_large : unless_large;
  };
  const V x = a * by_size(factor, 1 / factor);
  const V y = b * by_size(factor, 1 / factor);
  const V length = sqrt(x * x + y * y) * by_size(1 / factor, factor);
  const V unless_b_is_infinite = abs(a) == infinity<V> ? infinity<V> : length;
  return abs(b) == infinity<V> ? infinity<V> : unless_b_is_infinite;
}

template <FloatVector V>
V sinc(V x) {
  constexpr Lane<V> pi = std::numbers::pi_v<Lane<V>>;
  const V turn = x - 2 * round(x / 2);  // Exact, and from -1 to 1.
  const V sine = copysign(sleef::sin(pi * min(abs(turn), 1 - abs(turn))), turn);
  const V unless_tiny = abs(x) == infinity<V> ? V{} : sine / (pi * x);
  return abs(x) < per_type<V>(1e-9, 1e-5) ? 1 : unless_tiny;
}

}  // namespace
}  // namespace lamina::detail::host
