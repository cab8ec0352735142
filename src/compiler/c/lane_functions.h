#pragma once

// Maths functions with no branch and no call, which a C compiler can vectorise. Each is right to about one unit in the
// last place where its test holds, and harmless elsewhere. The rules of special_functions.h apply, and the polynomials
// are those of src/cpu/simd/elementwise_coefficients.hpp.

// NOLINTBEGIN(modernize-*)
#include "src/compiler/c/special_functions.h"

#define LAMINA_C_INLINE inline

static LAMINA_C_INLINE double lm_multiply_add(double a, double b, double c) {
#ifdef FP_FAST_FMA
  return fma(a, b, c);
#else
  return a * b + c;
#endif
}

static LAMINA_C_INLINE float lm_multiply_addf(float a, float b, float c) {
#ifdef FP_FAST_FMAF
  return fmaf(a, b, c);
#else
  return a * b + c;
#endif
}

/* A compiler would turn many ?: on one condition into branches. */
static LAMINA_C_INLINE double lm_choose(bool condition, double a, double b) {
  const int64_t mask = -(int64_t)condition;
  return lm_with_bits((lm_bits_of(a) & mask) | (lm_bits_of(b) & ~mask));
}

static LAMINA_C_INLINE float lm_choosef(bool condition, float a, float b) {
  union {
    float number;
    int32_t bits;
  } first = {a}, second = {b};
  const int32_t mask = -(int32_t)condition;
  first.bits = (first.bits & mask) | (second.bits & ~mask);
  return first.number;
}

static LAMINA_C_INLINE double lm_cubic(double x, double a, double b, double c, double d) {
  return lm_multiply_add(lm_multiply_add(lm_multiply_add(d, x, c), x, b), x, a);
}

/* sin(x + quarters pi / 2). Cody and Waite's reduction takes pi / 2 in parts whose products with n are exact. */
static LAMINA_C_INLINE double lm_turned_sin(double x, uint64_t quarters) {
  const double shifted = x * 0.6366197723675814 + 0x1.8p52;
  const double n = shifted - 0x1.8p52;
  const uint64_t quadrant = (uint64_t)lm_bits_of(shifted) + quarters;
  const double r = x - n * 0x1.921fb544p0 - n * 0x1.0b4611a6p-34 - n * 0x1.3198a2ep-69 - n * 0x1.b839a252049c1p-104;
  const double z = r * r;
  const double odd = lm_cubic(z, 2.755731921930192e-06, -2.5052106219521895e-08, 1.6058529572267877e-10, -7.586576588171073e-13);
  const double even = lm_cubic(z, 2.480158729874307e-05, -2.7557317260008837e-07, 2.0876143827993133e-09, -1.1382456778061306e-11);
  const double sine = lm_multiply_add(r * z, lm_cubic(z, -0.16666666666666666, 0.008333333333333331, -0.00019841269841265017, odd), r);
  const double cosine = lm_cubic(z, 1, -0.5, 0.041666666666666664, lm_multiply_add(z, even, -0.0013888888888887382));
  const uint64_t is_odd = 0 - (quadrant & 1);
  const uint64_t bits = ((uint64_t)lm_bits_of(cosine) & is_odd) | ((uint64_t)lm_bits_of(copysign(sine, r)) & ~is_odd);
  return lm_with_bits((int64_t)(bits ^ (quadrant & 2) << 62));
}

/* The compiler sees that this cannot set errno. */
static LAMINA_C_INLINE double lm_usual_sqrt(double x) { return copysign(sqrt(fabs(x)), x); }

static LAMINA_C_INLINE bool lm_is_usual_sqrt(double x) { return x >= 0; }

static LAMINA_C_INLINE double lm_usual_sin(double x) { return lm_turned_sin(x, 0); }

static LAMINA_C_INLINE bool lm_is_usual_sin(double x) { return fabs(x) < 1e6; }

static LAMINA_C_INLINE double lm_usual_cos(double x) { return lm_turned_sin(x, 1); }

static LAMINA_C_INLINE bool lm_is_usual_cos(double x) { return fabs(x) < 1e6; }

/* 2^n exp(r), with |r| <= log(2) / 2. */
static LAMINA_C_INLINE double lm_usual_exp(double x) {
  const double shifted = x * 1.4426950408889634 + 0x1.8p52;
  const double n = shifted - 0x1.8p52;
  const double r = x - n * 0x1.62e42fefp-1 - n * 0x1.473de6af278edp-34;
  const double square = r * r;
  const double high = lm_cubic(r, 2.7557252861387166e-06, 2.7557261054133115e-07, 2.5106263269311678e-08, 2.0918952794979583e-09);
  const double middle = lm_cubic(r, 0.0013888888888878277, 0.00019841269876842176, 2.480158733854189e-05, high);
  const double low = lm_cubic(r, 0.5, 0.1666666666666667, 0.04166666666666668, 0.008333333333325551);
  const double excess = lm_multiply_add(square, lm_multiply_add(square * square, middle, low), r);
  return (1 + excess) * lm_with_bits((int64_t)(((uint64_t)lm_bits_of(shifted) + 1023) << 52));
}

static LAMINA_C_INLINE bool lm_is_usual_exp(double x) { return fabs(x) < 700; }

/* x = 2^n (1 + f), with 1 + f between the roots of 1/2 and 2, and log(1 + f) = 2 atanh(s). */
static LAMINA_C_INLINE double lm_usual_log(double x) {
  const uint64_t root_half = 0x3FE6A09E667F3BCD;
  const uint64_t offset = (uint64_t)lm_bits_of(x) + (0x3FF0000000000000 - root_half);
  const double f = lm_with_bits((int64_t)((offset & 0xFFFFFFFFFFFFF) + root_half)) - 1;
  const double n = lm_with_bits((int64_t)(offset >> 52 | 0x4330000000000000)) - (0x1p52 + 1023);
  const double s = f / (2 + f);
  const double z = s * s;
  const double half_square = f * f / 2;
  const double high = lm_cubic(z, 0.2222221100883431, 0.18182898079840507, 0.15331430055741951, 0.1461998992141016);
  const double series = z * lm_cubic(z, 0.666666666666667, 0.39999999999897684, 0.2857142862677037, high);
  return n * 0x1.62e42fefp-1 + (f - (half_square - (s * (half_square + series) + n * 0x1.473de6af278edp-34)));
}

static LAMINA_C_INLINE bool lm_is_usual_log(double x) { return x >= DBL_MIN && x <= DBL_MAX; }

// NOLINTEND(modernize-*)
