#pragma once

#include <sleef.h>

#include <cstdint>
#include <type_traits>

#include "src/cpu/simd/vectors.hpp"

// The arithmetic of floating vectors, and SLEEF's functions on them. SLEEF's "finz" and "cinz" variants (with and
// without fused multiply-add) are those in which no lane's result depends on another lane.
#if defined(__AVX512F__)
#define LAMINA_SLEEF_DOUBLE(name, error) Sleef_finz_##name##d8_##error##avx512f
#define LAMINA_SLEEF_FLOAT(name, error) Sleef_finz_##name##f16_##error##avx512f
#elif defined(__AVX2__)
#define LAMINA_SLEEF_DOUBLE(name, error) Sleef_finz_##name##d4_##error##avx2
#define LAMINA_SLEEF_FLOAT(name, error) Sleef_finz_##name##f8_##error##avx2
#elif defined(__SSE2__)
#define LAMINA_SLEEF_DOUBLE(name, error) Sleef_cinz_##name##d2_##error##sse2
#define LAMINA_SLEEF_FLOAT(name, error) Sleef_cinz_##name##f4_##error##sse2
#elif defined(__aarch64__)
#define LAMINA_SLEEF_DOUBLE(name, error) Sleef_finz_##name##d2_##error##advsimd
#define LAMINA_SLEEF_FLOAT(name, error) Sleef_finz_##name##f4_##error##advsimd
#else
#error "lamina runs on x86-64 and AArch64"
#endif

namespace lamina::detail::host {
namespace {  // NOLINT(misc-anonymous-namespace-in-header): each instruction set needs its own copy.

using Doubles = Vector<double>;
using Floats = Vector<float>;

template <class V>
using Lane = std::remove_cvref_t<decltype(std::declval<V>()[0])>;

template <class V>
concept FloatVector = std::is_same_v<V, Vector<Lane<V>>>;

// Signed integers as wide as the lanes. A comparison gives one, with all bits set where it holds.
template <FloatVector V>
using Bits = decltype(V{} < V{});

// One of two constants, by precision.
template <FloatVector V>
constexpr Lane<V> per_type(double for_double, double for_float) {
  return static_cast<Lane<V>>(std::is_same_v<V, Doubles> ? for_double : for_float);
}

template <FloatVector V>
V broadcast(double value) {
  return static_cast<Lane<V>>(value) - V{};  // Adding would lose the sign of -0.
}

template <FloatVector V>
Bits<V> bits_of(V x) {
  return __builtin_bit_cast(Bits<V>, x);
}

template <FloatVector V>
V from_bits(Bits<V> bits) {
  return __builtin_bit_cast(V, bits);
}

template <FloatVector V>
V abs(V x) {
  return from_bits<V>(bits_of(x) & ~bits_of(broadcast<V>(-0.0)));
}

template <FloatVector V>
V copysign(V size, V sign) {
  return from_bits<V>(bits_of(abs(size)) | (bits_of(sign) & bits_of(broadcast<V>(-0.0))));
}

template <FloatVector V>
Bits<V> is_nan(V x) {
  return x != x;  // NOLINT(misc-redundant-expression)
}

// These two pass NaN on.
template <FloatVector V>
V max(V a, V b) {
  return is_nan(b) ? b : (a < b ? b : a);  // NOLINT(readability-avoid-nested-conditional-operator)
}

template <FloatVector V>
V min(V a, V b) {
  return is_nan(b) ? b : (b < a ? b : a);  // NOLINT(readability-avoid-nested-conditional-operator)
}

template <FloatVector V>
V sqrt(V x) {
  for (int i = 0; i < lanes<Lane<V>>; ++i) {
    if constexpr (std::is_same_v<V, Doubles>) x[i] = __builtin_sqrt(x[i]);
    else x[i] = __builtin_sqrtf(x[i]);
  }
  return x;
}

// a b + c, rounded once.
template <FloatVector V>
V fused_multiply_add(V a, V b, V c) {
  for (int i = 0; i < lanes<Lane<V>>; ++i) {
    if constexpr (std::is_same_v<V, Floats>) c[i] = __builtin_fmaf(a[i], b[i], c[i]);
    else c[i] = __builtin_fma(a[i], b[i], c[i]);
  }
  return c;
}

template <class Mask>
bool any_lane(Mask mask) {
#if defined(__AVX512F__)
  return _mm512_test_epi32_mask(__builtin_bit_cast(__m512i, mask), __builtin_bit_cast(__m512i, mask)) != 0;
#elif defined(__AVX2__)
  return _mm256_movemask_epi8(__builtin_bit_cast(__m256i, mask)) != 0;
#elif defined(__SSE2__)
  return _mm_movemask_epi8(__builtin_bit_cast(__m128i, mask)) != 0;
#else
  return vmaxvq_u32(__builtin_bit_cast(uint32x4_t, mask)) != 0;
#endif
}

// Fewer elements than a vector holds. The other lanes are 1, which is no function's slow case.
template <FloatVector V>
V load_part(const Lane<V>* from, std::int64_t count) {
  V x = broadcast<V>(1);
#ifdef __AVX512F__
  if constexpr (std::is_same_v<V, Doubles>) return _mm512_mask_loadu_pd(x, (1U << count) - 1, from);
  if constexpr (std::is_same_v<V, Floats>) return _mm512_mask_loadu_ps(x, (1U << count) - 1, from);
#endif
  for (int i = 0; i < lanes<Lane<V>> - 1; ++i)
    if (i < count) x[i] = from[i];
  return x;
}

// sleef::name(vectors...), with the bound on its error in tenths of an ulp; none means exact.
namespace sleef {

#define LAMINA_SLEEF(name, error)                                                                    \
  template <FloatVector V, class... Others>                                                          \
  V name(V x, Others... others) {                                                                    \
    if constexpr (std::is_same_v<V, Doubles>) return LAMINA_SLEEF_DOUBLE(name, error)(x, others...); \
    else return LAMINA_SLEEF_FLOAT(name, error)(x, others...);                                       \
  }

// clang-format off
LAMINA_SLEEF(fmod, ) LAMINA_SLEEF(pow, u10) LAMINA_SLEEF(log2, u10) LAMINA_SLEEF(log10, u10) LAMINA_SLEEF(lgamma, u10)
LAMINA_SLEEF(sin, u10) LAMINA_SLEEF(cos, u10) LAMINA_SLEEF(tan, u10)
LAMINA_SLEEF(asin, u10) LAMINA_SLEEF(acos, u10) LAMINA_SLEEF(atan, u10) LAMINA_SLEEF(atan2, u10)
LAMINA_SLEEF(asinh, u10) LAMINA_SLEEF(acosh, u10) LAMINA_SLEEF(atanh, u10)
// clang-format on

#undef LAMINA_SLEEF

}  // namespace sleef
}  // namespace
}  // namespace lamina::detail::host
