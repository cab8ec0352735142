#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <utility>

#ifdef __SSE2__
#include <immintrin.h>
#endif

// The widest vectors of the instruction set being compiled for. Everything here has internal linkage: see isa.hpp.
namespace lamina::detail::host {
namespace {

#if defined(__AVX512F__)
constexpr int vector_bytes = 64, vector_registers = 32;
#elif defined(__AVX2__)
constexpr int vector_bytes = 32, vector_registers = 16;
#elif defined(__aarch64__)
constexpr int vector_bytes = 16, vector_registers = 32;
#else
constexpr int vector_bytes = 16, vector_registers = 16;
#endif

template <class T>
struct VectorOf {
  using type [[gnu::vector_size(vector_bytes)]] = T;
};
template <class T>
using Vector = typename VectorOf<T>::type;

template <class T>
constexpr std::int64_t lanes = vector_bytes / sizeof(T);

template <class T>
Vector<T> load(const T* from) {
  Vector<T> vector;
  std::memcpy(&vector, from, sizeof vector);
  return vector;
}

template <class T>
void store(T* to, Vector<T> vector) {
  std::memcpy(to, &vector, sizeof vector);
}

// Reads `count` elements, at most a vector of them. The other lanes are 0.
template <class T>
Vector<T> load_first(const T* from, std::int64_t count) {
#ifdef __AVX512F__
  if constexpr (sizeof(T) == 4) return _mm512_maskz_loadu_ps((1U << count) - 1, from);
  if constexpr (sizeof(T) == 8) return _mm512_maskz_loadu_pd((1U << count) - 1, from);
#elif defined(__AVX2__)
  const __m256i mask = _mm256_cmpgt_epi32(_mm256_set1_epi32(static_cast<int>(count * sizeof(T) / 4)),
                                          _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
  if constexpr (sizeof(T) == 4) return _mm256_maskload_ps(from, mask);
  if constexpr (sizeof(T) == 8) return _mm256_maskload_pd(from, mask);
#endif
  if (count == lanes<T>) return load(from);
  Vector<T> vector{};
  for (int i = 0; i < lanes<T> - 1; ++i) vector[i] = i < count ? from[i] : 0;
  return vector;
}

// Stores fewer elements than the vector has, by the binary digits of their count, given the indices of its lower half.
template <class T, class V, std::size_t... Lane>
void store_halves(T* to, V vector, std::int64_t count, std::index_sequence<Lane...>) {
  constexpr std::size_t half = sizeof...(Lane);
  if constexpr (half == 1) {
    if (count % 2 != 0) *to = vector[0];
  } else {
    auto rest = __builtin_shufflevector(vector, vector, Lane...);
    if ((count & half) != 0) {
      std::memcpy(to, &rest, sizeof rest);
      rest = __builtin_shufflevector(vector, vector, (half + Lane)...);
      to += half;
    }
    store_halves(to, rest, count, std::make_index_sequence<half / 2>());
  }
}

// AVX2 has a masked store too, but it is slow on AMD's processors.
template <class T>
void store_first(T* to, Vector<T> vector, std::int64_t count) {
#ifdef __AVX512F__
  if constexpr (sizeof(T) == 4) return _mm512_mask_storeu_ps(to, (1U << count) - 1, vector);
  if constexpr (sizeof(T) == 8) return _mm512_mask_storeu_pd(to, (1U << count) - 1, vector);
#endif
  if (count == lanes<T>) return store(to, vector);
  store_halves(to, vector, count, std::make_index_sequence<lanes<T> / 2>());
}

// Writes to an aligned address without first reading its cache line. End a run of these with finish_streaming.
template <class T>
void stream(T* to, Vector<T> vector) {
#if defined(__AVX512F__)
  _mm512_stream_si512(reinterpret_cast<__m512i*>(to), reinterpret_cast<__m512i>(vector));
#elif defined(__AVX2__)
  _mm256_stream_si256(reinterpret_cast<__m256i*>(to), reinterpret_cast<__m256i>(vector));
#elif defined(__SSE2__)
  _mm_stream_si128(reinterpret_cast<__m128i*>(to), reinterpret_cast<__m128i>(vector));
#else
  store(to, vector);
#endif
}

inline void finish_streaming() {
#ifdef __SSE2__
  _mm_sfence();
#endif
}

// Swaps the lanes of a that have this bit with those of b that lack it. Most such shuffles are one instruction.
template <std::size_t Bit, class V, std::size_t... Lane>
[[gnu::always_inline]] inline void exchange_lanes(V& a, V& b, std::index_sequence<Lane...>) {
  constexpr std::size_t size = sizeof...(Lane);
  const V first = __builtin_shufflevector(a, b, ((Lane & Bit) != 0 ? size + Lane - Bit : Lane)...);
  b = __builtin_shufflevector(a, b, ((Lane & Bit) != 0 ? size + Lane : Lane + Bit)...);
  a = first;
}

// Swaps each bit of the row with that bit of the lane, from this one up.
template <class T, std::size_t Bit = 1>
[[gnu::always_inline]] inline void transpose_square(Vector<T>* rows) {
  constexpr std::size_t size = lanes<T>;
  if constexpr (Bit < size) {
#pragma GCC unroll 16
    for (std::size_t i = 0; i < size; ++i)
      if ((i & Bit) == 0) exchange_lanes<Bit>(rows[i], rows[i + Bit], std::make_index_sequence<size>());
    transpose_square<T, 2 * Bit>(rows);
  }
}

// The sum of a vector's lanes, given the indices of its lower half.
template <class V, std::size_t... Lane>
auto sum_halves(V vector, std::index_sequence<Lane...>) {
  constexpr std::size_t half = sizeof...(Lane);
  if constexpr (half == 1) {
    return vector[0] + vector[1];
  } else {
    return sum_halves(
        __builtin_shufflevector(vector, vector, Lane...) + __builtin_shufflevector(vector, vector, (half + Lane)...),
        std::make_index_sequence<half / 2>());
  }
}

template <class T>
T sum_lanes(Vector<T> vector) {
  return sum_halves(vector, std::make_index_sequence<lanes<T> / 2>());
}

}  // namespace
}  // namespace lamina::detail::host
