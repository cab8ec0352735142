#include "src/cpu/linalg_blocked.hpp"

#include <cmath>
#include <memory>
#include <utility>

#include "src/core/rounding.hpp"
#include "src/cpu/simd/products.hpp"

namespace lamina::detail::host {
namespace {

using std::int32_t;
using std::int64_t;

constexpr int leaf_size = 8;

// About half of n, in whole leaves.
int64_t first_half(int64_t n) { return round_up(n / 2, leaf_size); }

// A matrix cut before row and column `split`. Its lower blocks may be empty.
template <class T>
struct Quarters {
  Quarters(const MatrixView<T>& a, int64_t split)
      : top_left(a.row_range(0, split).column_range(0, split)),
        top_right(a.row_range(0, split).column_range(split, a.columns)),
        bottom_left(a.row_range(split, a.rows).column_range(0, split)),
        bottom_right(a.row_range(split, a.rows).column_range(split, a.columns)) {}

  MatrixView<T> top_left, top_right, bottom_left, bottom_right;
};

template <class T>
void subtract_product(const MatrixView<T>& a, const MatrixView<T>& b, const MatrixView<T>& sum) {
  const ScratchMatrix<T> negated(a.rows, a.columns);
  negated.transposed().assign([a](int64_t j, int64_t i) { return -a(i, j); });
  Blocked<T>::add_product(negated, b, sum);
}

// sum -= a a^T, on and below the diagonal, and perhaps above it.
template <class T>
void subtract_square(const MatrixView<T>& a, const MatrixView<T>& sum) {
  if (a.rows <= 16 * leaf_size) return subtract_product(a, a.transposed(), sum);
  const int64_t split = first_half(a.rows);
  const Quarters parts(sum, split);
  const MatrixView<T> top = a.row_range(0, split);
  const MatrixView<T> bottom = a.row_range(split, a.rows);
  subtract_square(top, parts.top_left);
  subtract_product(bottom, top.transposed(), parts.bottom_left);
  subtract_square(bottom, parts.bottom_right);
}

template <class T>
void swap_rows(const MatrixView<T>& a, const int32_t* pivots, int64_t count) {
  for (int64_t j = 0; j < a.columns; ++j)
    for (int64_t i = 0; i < count; ++i) std::swap(a(i, j), a(pivots[i] - 1, j));
}

// The Lu of a few columns, and at least as many rows.
template <class T>
void lu_of_panel(const MatrixView<T>& a, int32_t* pivots) {
  for (int64_t k = 0; k < a.columns; ++k) {
    T* const column = &a(0, k);
    const auto is_worse = [](T x, T y) { return std::abs(x) < std::abs(y) || std::isnan(y); };
    const int64_t row = std::max_element(column + k, column + a.rows, is_worse) - column;
    pivots[k] = static_cast<int32_t>(row + 1);
    for (int64_t j = 0; j < a.columns; ++j) std::swap(a(k, j), a(row, j));
    const T pivot = column[k];
    if (pivot == 0) continue;
#pragma omp simd
    for (int64_t i = k + 1; i < a.rows; ++i) column[i] /= pivot;
    for (int64_t j = k + 1; j < a.columns; ++j) {
      T* const other = &a(0, j);
      const T weight = other[k];
#pragma omp simd
      for (int64_t i = k + 1; i < a.rows; ++i) other[i] -= weight * column[i];
    }
  }
}

}  // namespace

template <class T>
void Blocked<T>::multiply(View a, View b, View c, bool accumulate) {
  constexpr std::size_t alignment = 64;
  const Gemm gemm{.m = a.rows,
                  .n = b.columns,
                  .k = a.columns,
                  .a = {a.row_step, a.column_step},
                  .b = {b.row_step, b.column_step},
                  .c = {c.row_step, c.column_step},
                  .accumulate = accumulate};
  const std::size_t bytes = gemm_scratch_bytes(gemm.m, gemm.n, gemm.k, dtype_of<T>);
  std::size_t space = bytes + alignment;
  const ScratchMatrix<T> memory(static_cast<int64_t>(space / sizeof(T)), 1);
  void* scratch = memory.data;
  gemm_function(dtype_of<T>)(gemm, a.data, b.data, c.data, std::align(alignment, bytes, scratch, space));
}

template <class T>
void Blocked<T>::add_product(View a, View b, View sum) {
  constexpr int64_t unit = 16;
  parallel_for(ceil_div(b.columns, unit), a.rows * a.columns / 4, [&](int64_t first, int64_t last) {
    const int64_t end = std::min(last * unit, b.columns);
    multiply(a, b.column_range(first * unit, end), sum.column_range(first * unit, end), true);
  });
}

template <class T>
void Blocked<T>::solve_lower(View a, bool unit_diagonal, View x) {
  if (a.rows < leaf_size) return scalar::substitute_forward(a, unit_diagonal, x);
  if (a.rows == leaf_size) return solve_lower_small<leaf_size>(a, unit_diagonal, x);
  const int64_t split = first_half(a.rows);
  const Quarters parts(a, split);
  parallel_for(x.columns, a.rows * a.rows / 32, [&](int64_t first, int64_t last) {
    const MatrixView<T> top = x.column_range(first, last).row_range(0, split);
    const MatrixView<T> bottom = x.column_range(first, last).row_range(split, x.rows);
    solve_lower(parts.top_left, unit_diagonal, top);
    subtract_product(parts.bottom_left, top, bottom);
    solve_lower(parts.bottom_right, unit_diagonal, bottom);
  });
}

template <class T>
void Blocked<T>::cholesky(View a) {
  if (a.rows == 1) {
    a(0, 0) = a(0, 0) > 0 ? std::sqrt(a(0, 0)) : not_a_number<T>;
    return;
  }
  const Quarters parts(a, a.rows > leaf_size ? first_half(a.rows) : a.rows - 1);
  const MatrixView<T> beside = parts.bottom_left.transposed();
  cholesky(parts.top_left);
  solve_lower(parts.top_left, false, beside);
  if (beside.columns > 1) subtract_square(parts.bottom_left, parts.bottom_right);
  else
    for (int64_t i = 0; i < beside.rows; ++i) parts.bottom_right(0, 0) -= beside(i, 0) * beside(i, 0);
  cholesky(parts.bottom_right);
}

template <class T>
void Blocked<T>::lu(View a, int32_t* pivots) {
  const bool is_wide = a.columns > a.rows;
  if (!is_wide && a.columns <= leaf_size) return lu_of_panel(a, pivots);
  const int64_t split = is_wide ? a.rows : first_half(a.columns);
  const Quarters parts(a, split);
  lu(a.column_range(0, split), pivots);
  swap_rows(a.column_range(split, a.columns), pivots, split);
  solve_lower(parts.top_left, true, parts.top_right);
  if (is_wide) return;

  subtract_product(parts.bottom_left, parts.top_right, parts.bottom_right);
  lu(parts.bottom_right, pivots + split);
  swap_rows(parts.bottom_left, pivots + split, a.columns - split);
  for (int64_t k = split; k < a.columns; ++k) pivots[k] += static_cast<int32_t>(split);
}

#define LAMINA_ROW(Name, constant, name, Kind, T, ...) template struct Blocked<T>;
LAMINA_FLOATING_DTYPES(LAMINA_ROW)
#undef LAMINA_ROW

}  // namespace lamina::detail::host
