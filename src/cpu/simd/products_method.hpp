#pragma once

#include "src/cpu/simd/products_gemm.hpp"
#include "src/cpu/simd/vectors.hpp"

// What the ways to multiply share. Everything here has internal linkage: see isa.hpp.
namespace lamina::detail::host {
namespace {

using std::int64_t;

constexpr int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }
constexpr int64_t at_most(int64_t a, int64_t limit) { return a < limit ? a : limit; }

template <class T>
constexpr int64_t block_depth = gemm_block_depth_bytes / sizeof(T);

template <class T>
using Method = void (*)(const Gemm& gemm, const T* a, const T* b, T* c, T* scratch);

// Calls one(a, b, c) for each triple of the batch.
template <class T, class F>
void for_each_product(const Gemm& g, const T* a, const T* b, T* c, const F& one) {
  for (int64_t t = 0; t < g.count; ++t) one(a + t * g.a.batch, b + t * g.b.batch, c + t * g.c.batch);
}

}  // namespace
}  // namespace lamina::detail::host
