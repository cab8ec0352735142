#pragma once

#include "src/cpu/simd/products_method.hpp"

// The ways to multiply that suit small and thin matrices.
namespace lamina::detail::host {
namespace {

// For tiny matrices. A Depth other than 0 is k, which unrolls the sum.
template <class T, int Depth>
[[gnu::noinline]] void by_scalars(const Gemm& gemm, const T* all_a, const T* all_b, T* all_c, T* /*scratch*/) {
  const Gemm g = gemm;
  for_each_product(g, all_a, all_b, all_c, [&](const T* a, const T* b, T* c) {
    for (int64_t i = 0; i < g.m; ++i) {
      for (int64_t j = 0; j < g.n; ++j) {
        T& out = c[i * g.c.row + j * g.c.column];
        T sum = g.accumulate ? out : 0;
        for (int64_t p = 0; p < (Depth != 0 ? Depth : g.k); ++p)
          sum += a[i * g.a.row + p * g.a.column] * b[p * g.b.row + j * g.b.column];
        asm("" : : "r"(&out));  // Vectorising such short loops only slows them.
        out = sum;
      }
    }
  });
}

// For k = 1 and unit column strides, where writing c is all the work.
template <class T>
void by_outer_products(const Gemm& gemm, const T* all_a, const T* all_b, T* all_c, T* /*scratch*/) {
  const Gemm g = gemm;
  const int64_t whole = g.n / lanes<T> * lanes<T>;
  const bool streams = g.bypass_cache && g.n * sizeof(T) % 64 == 0;
  for_each_product(g, all_a, all_b, all_c, [&](const T* a, const T* b, T* c) {
    for (int64_t i = 0; i < g.m; ++i) {
      const T factor = a[i * g.a.row];
      T* row = c + i * g.c.row;
      if (streams && reinterpret_cast<std::uintptr_t>(row) % 64 == 0)
        for (int64_t j = 0; j < whole; j += lanes<T>) stream(row + j, factor * load(b + j));
      else
        for (int64_t j = 0; j < whole; j += lanes<T>) store(row + j, factor * load(b + j));
      if (whole < g.n) store_first(row + whole, factor * load_first(b + whole, g.n - whole), g.n - whole);
    }
  });
  if (streams) finish_streaming();
}

// For small matrices with unit column strides, a vector of c at a time.
template <class T>
void by_rows(const Gemm& gemm, const T* all_a, const T* all_b, T* all_c, T* /*scratch*/) {
  const Gemm g = gemm;
  for_each_product(g, all_a, all_b, all_c, [&](const T* a, const T* b, T* c) {
    for (int64_t j = 0; j < g.n; j += lanes<T>) {
      const int64_t count = at_most(g.n - j, lanes<T>);
      for (int64_t i = 0; i < g.m; ++i) {
        T* out = c + i * g.c.row + j;
        Vector<T> sum = g.accumulate ? load_first(out, count) : Vector<T>{};
        for (int64_t p = 0; p < g.k; ++p)
          sum += a[i * g.a.row + p * g.a.column] * load_first(b + p * g.b.row + j, count);
        store_first(out, sum, count);
      }
    }
  });
}

// Rows of a, each times the vector x. Several sums per row hide the latency of adding.
template <class T, int Rows>
void dot_rows(int64_t depth, const T* a, int64_t a_row, const T* x, T* c, int64_t c_row, bool accumulate) {
  constexpr int ways = Rows == 1 ? 4 : 2;
  Vector<T> sums[Rows][ways] = {};
  int64_t p = 0;
  for (; p + ways * lanes<T> <= depth; p += ways * lanes<T>)
    for (int way = 0; way < ways; ++way)
      for (int i = 0; i < Rows; ++i)
        sums[i][way] += load(a + i * a_row + p + way * lanes<T>) * load(x + p + way * lanes<T>);
  for (; p < depth; p += lanes<T>) {
    const int64_t count = at_most(depth - p, lanes<T>);
#pragma GCC unroll 4
    for (int i = 0; i < Rows; ++i) sums[i][0] += load_first(a + i * a_row + p, count) * load_first(x + p, count);
  }
#pragma GCC unroll 4
  for (int i = 0; i < Rows; ++i) {
    for (int way = 1; way < ways; ++way) sums[i][0] += sums[i][way];
    c[i * c_row] = (accumulate ? c[i * c_row] : 0) + sum_lanes<T>(sums[i][0]);
  }
}

constexpr int64_t max_dot_columns = 8;

// For a with contiguous rows and b with few columns, which are made contiguous too.
template <class T>
void by_dot_products(const Gemm& g, const T* all_a, const T* all_b, T* all_c, T* scratch) {
  const bool copies = g.b.row != 1;
  const int64_t step = copies ? block_depth<T> : 8 * block_depth<T>;
  for_each_product(g, all_a, all_b, all_c, [&](const T* a, const T* b, T* c) {
    for (int64_t p = 0; p < g.k; p += step) {
      const int64_t depth = at_most(g.k - p, step);
      for (int64_t j = 0; copies && j < g.n; ++j)
        for (int64_t q = 0; q < depth; ++q) scratch[j * depth + q] = b[(p + q) * g.b.row + j * g.b.column];
      const auto dot_each_column = [&]<int Rows>(int64_t i) {
        for (int64_t j = 0; j < g.n; ++j)
          dot_rows<T, Rows>(depth, a + i * g.a.row + p, g.a.row, copies ? scratch + j * depth : b + p + j * g.b.column,
                            c + i * g.c.row + j * g.c.column, g.c.row, g.accumulate || p > 0);
      };
      int64_t i = 0;
      for (; i + 4 <= g.m; i += 4) dot_each_column.template operator()<4>(i);
      for (; i < g.m; ++i) dot_each_column.template operator()<1>(i);
    }
  });
}

}  // namespace
}  // namespace lamina::detail::host
