// The kernels that rest on Gaussian elimination and triangular matrices.

#include <cmath>
#include <cstdlib>
#include <numbers>
#include <utility>

#include "src/core/dtypes.hpp"
#include "src/core/rounding.hpp"
#include "src/cpu/elementwise.hpp"
#include "src/cpu/linalg_blocked.hpp"
#include "src/cpu/shape.hpp"

namespace lamina::detail::host {
namespace {

using std::int32_t;
using std::int64_t;
using Pivots = MatrixView<int32_t>;

// If n is from 2 to 6, calls f<n>() and returns true. Such loops unroll, and their numbers stay in registers.
template <class F>
bool with_small_size(int64_t n, const F& f) {
  return [&]<int... sizes>(std::integer_sequence<int, sizes...>) {
    return ((n == sizes && (f.template operator()<sizes>(), true)) || ...);
  }(std::integer_sequence<int, 2, 3, 4, 5, 6>());
}

// Sets the lower triangle of a row-major or column-major square matrix to value(i, j) and the rest to 0. Going by
// strips of a few columns suits either order, and a `value` that reads in both.
template <class T, class Value>
void assign_lower(const MatrixView<T>& x, const Value& value) {
  constexpr int64_t width = 8;
  const int64_t n = x.rows;
  parallel_for(ceil_div(n, width), width * n, [x, value, n](int64_t first, int64_t last) {
    for (int64_t left = first * width; left < std::min(last * width, n); left += width) {
      const int64_t right = std::min(left + width, n);
      for (int64_t j = left; j < right; ++j) {
        if (x.row_step == 1) std::fill_n(&x(0, j), j, T{0});
        else std::fill(&x(j, j) + 1, &x(j, 0) + n, T{0});
        for (int64_t i = j; i < right; ++i) x(i, j) = value(i, j);
      }
      for (int64_t i = right; i < n; ++i)
#pragma GCC unroll 8
        for (int64_t j = 0; j < width; ++j) x(i, left + j) = value(i, left + j);
    }
  });
}

// Returns the info.
template <class T>
int32_t cholesky(const MatrixView<T>& a, const MatrixView<T>& l) {
  const int64_t n = a.rows;
  if (n >= blocked_size) {
    const ScratchMatrix<T> work(n, n);
    assign_lower(work, [a](int64_t i, int64_t j) { return symmetric_element(a, i, j); });
    Blocked<T>::cholesky(work);
    assign_lower(l, MatrixView<T>(work));
    for (int64_t k = 0; k < n; ++k)
      if (std::isnan(l(k, k))) return static_cast<int32_t>(k + 1);
    return 0;
  }
  int32_t info = 0;
  for (int64_t j = 0; j < n; ++j) {
    const auto remainder = [&](int64_t i) {
      T rest = symmetric_element(a, i, j);
      for (int64_t k = 0; k < j; ++k) rest -= l.data[i * n + k] * l.data[j * n + k];
      return rest;
    };
    const T pivot = remainder(j);
    if (info == 0 && !(pivot > 0)) info = static_cast<int32_t>(j + 1);
    const T root = l(j, j) = info == 0 ? std::sqrt(pivot) : not_a_number<T>;
    for (int64_t i = j + 1; i < n; ++i) {
      l(i, j) = remainder(i) / root;
      l(j, i) = 0;
    }
  }
  return info;
}

template <class T>
void swap_rows(const MatrixView<T>& x, int64_t first, int64_t second) {
  for (int64_t j = 0; j < x.columns; ++j) std::swap(x(first, j), x(second, j));
}

template <class T>
void apply_pivots(const Pivots& pivots, const MatrixView<T>& x, bool undo) {
  const int64_t count = std::min(pivots.columns, x.rows);
  for (int64_t step = 0; step < count; ++step) {
    const int64_t row = undo ? count - 1 - step : step;
    const int64_t other = int64_t{pivots(0, row)} - 1;
    if (other >= 0 && other < x.rows) swap_rows(x, row, other);
  }
}

// Factors a row-major matrix in place. It pivots on columns too if there is somewhere to note them.
template <class T>
void eliminate(const MatrixView<T>& lu, int32_t* row_pivots, int32_t* column_pivots) {
  const int64_t m = lu.rows;
  const int64_t n = lu.columns;
  for (int64_t k = 0; k < std::min(m, n); ++k) {
    int64_t row = k;
    int64_t column = k;
    T largest = 0;
    for (int64_t i = k; i < m; ++i) {
      for (int64_t j = k; j < (column_pivots != nullptr ? n : k + 1); ++j) {
        const T size = std::abs(lu.data[i * n + j]);
        if (size > largest || std::isnan(size)) std::tie(largest, row, column) = std::tuple(size, i, j);
      }
    }
    row_pivots[k] = static_cast<int32_t>(row + 1);
    swap_rows(lu, k, row);
    if (column_pivots != nullptr) {
      column_pivots[k] = static_cast<int32_t>(column + 1);
      swap_rows(lu.transposed(), k, column);
    }
    if (largest == 0) continue;

    const T* const top = lu.data + k * n;
    for (int64_t i = k + 1; i < m; ++i) {
      T* const below = lu.data + i * n;
      const T multiplier = below[k] /= top[k];
#pragma omp simd
      for (int64_t j = k + 1; j < n; ++j) below[j] -= multiplier * top[j];
    }
  }
}

// The same for a small square matrix, with no branch to mispredict in choosing a pivot.
template <int n, class T>
void eliminate_small(T* lu, int32_t* pivots) {
#pragma GCC unroll 6
  for (int k = 0; k < n; ++k) {
    int row = k;
    T largest = std::abs(lu[k * n + k]);
#pragma GCC unroll 6
    for (int i = k + 1; i < n; ++i) {
      const T size = std::abs(lu[i * n + k]);
      row += (int{size > largest} | int{std::isnan(size)}) * (i - row);
      largest = std::max(largest, size);
    }
    pivots[k] = row + 1;
    T top[n];
#pragma GCC unroll 6
    for (int j = 0; j < n; ++j) lu[k * n + j] = top[j] = std::exchange(lu[row * n + j], T{lu[k * n + j]});
    if (top[k] == 0) continue;
#pragma GCC unroll 6
    for (int i = k + 1; i < n; ++i) {
      const T multiplier = lu[i * n + k] /= top[k];
#pragma GCC unroll 6
      for (int j = k + 1; j < n; ++j) lu[i * n + j] -= multiplier * top[j];
    }
  }
}

// Returns the info.
template <class T>
int32_t factor_lu(const MatrixView<T>& a, const MatrixView<T>& lu, int32_t* row_pivots, int32_t* column_pivots) {
  const bool is_usual = a.rows == a.columns && column_pivots == nullptr;
  if (std::min(a.rows, a.columns) >= blocked_size && column_pivots == nullptr) {
    const ScratchMatrix<T> work(a.rows, a.columns);
    work.assign(a);
    Blocked<T>::lu(work, row_pivots);
    lu.assign(work);
  } else {
    lu.assign(a);
    if (!is_usual || !with_small_size(a.rows, [&]<int n>() { eliminate_small<n>(lu.data, row_pivots); }))
      eliminate(lu, row_pivots, column_pivots);
  }
  for (int64_t k = 0; k < std::min(a.rows, a.columns); ++k)
    if (lu(k, k) == 0) return static_cast<int32_t>(k + 1);
  return 0;
}

// Overwrites x, whose rows have no gaps and which is not empty, with the solution.
template <class T>
void solve_triangular(const TriangularSolve& op, MatrixView<T> a, MatrixView<T> x) {
  if (op.upper) {  // Numbering the unknowns backwards makes it lower triangular.
    a = a.upside_down().transposed().upside_down().transposed();
    x = x.upside_down();
  }
  if (a.rows >= blocked_size && x.columns >= 8) return Blocked<T>::solve_lower(a, op.unit_diagonal, x);
  if (x.columns < 8 && with_small_size(a.rows, [&]<int n>() { solve_lower_small<n>(a, op.unit_diagonal, x); })) return;
  if (x.columns < 4) return solve_lower_columns(a, op.unit_diagonal, x);
  for (int64_t i = 0; i < a.rows; ++i) {
    T* const row = &x(i, 0);
    for (int64_t j = 0; j < i; ++j) {
      const T weight = a(i, j);
      const T* const known = &x(j, 0);
#pragma omp simd
      for (int64_t k = 0; k < x.columns; ++k) row[k] -= weight * known[k];
    }
    if (op.unit_diagonal) continue;
    const T pivot = a(i, i);
#pragma omp simd
    for (int64_t k = 0; k < x.columns; ++k) row[k] /= pivot;
  }
}

// Calls solve(index, x) on each matrix of a row-major copy of b.
template <class T, class Solver>
Tensor solve_each(const Tensor& b, const Solver& solve) {
  Tensor result = row_major_copy(b);
  if (result.numel() == 0) return result;
  const MatrixBatch<T> xs(result);
  xs.in_parallel(xs.rows(), [&](int64_t first, int64_t last) {
    for (int64_t i = first; i < last; ++i) solve(i, xs[i]);
  });
  return result;
}

// The product of the pivots is kept as fraction * 2^exponent, so no partial product overflows or underflows.
template <class T>
double determinant(DeterminantPart part, const MatrixView<T>& lu, const Pivots& pivots) {
  const auto is_moderate = [](double x) { return std::abs(x) > 1e-100 && std::abs(x) < 1e100; };
  int64_t exponent = 0;
  const auto moderated = [&](double x) {
    if (is_moderate(x) || !std::isfinite(x)) return x;
    int shift = 0;
    x = std::frexp(x, &shift);
    exponent += shift;
    return x;
  };
  double fraction = 1;
  for (int64_t k = 0; k < lu.rows; ++k)
    fraction = moderated(fraction * moderated(pivots(0, k) == k + 1 ? lu(k, k) : -lu(k, k)));

  if (part == DeterminantPart::LogAbs)
    return std::log(std::abs(fraction)) + static_cast<double>(exponent) * std::numbers::ln2;
  if (fraction == 0) return 0;
  if (part == DeterminantPart::Sign) return std::isnan(fraction) ? fraction : std::copysign(1.0, fraction);
  return exponent == 0 ? fraction : std::scalbln(fraction, exponent);
}

}  // namespace

TensorList kernel(const Cholesky& op, const Tensor& a) {
  TensorList results = empty_results(op, a);
  with_floating_type(a.dtype(), [&]<class T>() {
    const MatrixBatch<T> as(a);
    const MatrixBatch<T> ls(results[0]);
    auto* const infos = dense(results[1]).elements<int32_t>();
    as.in_parallel(as.rows(), [&](int64_t first, int64_t last) {
      for (int64_t i = first; i < last; ++i) infos[i] = cholesky(as[i], ls[i]);
    });
  });
  return results;
}

TensorList kernel(const Lu& op, const Tensor& a) {
  TensorList results = empty_results(op, a);
  with_floating_type(a.dtype(), [&]<class T>() {
    const MatrixBatch<T> as(a);
    const MatrixBatch<T> lus(results[0]);
    const int64_t steps = results[1].shape().back();
    const auto pivots = [&](std::size_t result, int64_t i) {
      return result < results.size() ? dense(results[result]).elements<int32_t>() + i * steps : nullptr;
    };
    auto* const infos = dense(results[2]).elements<int32_t>();
    as.in_parallel(steps, [&](int64_t first, int64_t last) {
      for (int64_t i = first; i < last; ++i)
        infos[i] = steps == 0 ? 0 : factor_lu(as[i], lus[i], pivots(1, i), pivots(3, i));
    });
  });
  return results;
}

Tensor kernel(const SwapRows& op, const Tensor& pivots, const Tensor& b) {
  const MatrixBatch<int32_t> swaps(pivots, 1);
  return with_element_type(b.dtype(), [&]<class T>() {
    return solve_each<T>(b, [&](int64_t i, const MatrixView<T>& x) { apply_pivots(swaps[i], x, op.undo); });
  });
}

Tensor kernel(const TriangularSolve& op, const Tensor& a, const Tensor& b) {
  return with_floating_type(b.dtype(), [&]<class T>() {
    const MatrixBatch<T> as(a);
    return solve_each<T>(b, [&](int64_t i, const MatrixView<T>& x) { solve_triangular(op, as[i], x); });
  });
}

Tensor kernel(const Solve& op, const Tensor& /*a*/, const Tensor& lu, const Tensor& pivots, const Tensor& b) {
  const MatrixBatch<int32_t> swaps(pivots, 1);
  return with_floating_type(b.dtype(), [&]<class T>() {
    const MatrixBatch<T> lus(lu);
    return solve_each<T>(b, [&](int64_t i, const MatrixView<T>& x) {
      const MatrixView<T> factors = op.transposed ? lus[i].transposed() : lus[i];
      if (!op.transposed) apply_pivots(swaps[i], x, false);
      solve_triangular({.upper = false, .unit_diagonal = !op.transposed}, factors, x);
      solve_triangular({.upper = true, .unit_diagonal = op.transposed}, factors, x);
      if (op.transposed) apply_pivots(swaps[i], x, true);
    });
  });
}

Tensor kernel(const Determinant& op, const Tensor& /*a*/, const Tensor& lu, const Tensor& pivots) {
  Tensor result = Dense::empty(batch_shape(lu.shape()), lu.dtype());
  const MatrixBatch<int32_t> swaps(pivots, 1);
  with_floating_type(lu.dtype(), [&]<class T>() {
    const MatrixBatch<T> lus(lu);
    T* const out = dense(result).elements<T>();
    lus.in_parallel(1, [&](int64_t first, int64_t last) {
      for (int64_t i = first; i < last; ++i) out[i] = static_cast<T>(determinant(op.part, lus[i], swaps[i]));
    });
  });
  return result;
}

Tensor kernel(const DiagonalSylvester&, const Tensor& /*p*/, const Tensor& /*q*/, const Tensor& sums, const Tensor& c) {
  return kernel(Binary{BinaryFn::Div}, c, sums);
}

}  // namespace lamina::detail::host
