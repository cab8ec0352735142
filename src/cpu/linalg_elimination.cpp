// The kernels that rest on Gaussian elimination and triangular matrices.

#include <cmath>
#include <utility>

#include "src/core/dtypes.hpp"
#include "src/core/rounding.hpp"
#include "src/cpu/linalg_blocked.hpp"
#include "src/cpu/shape.hpp"
#include "src/scalar/elimination.hpp"

namespace lamina::detail::host {
namespace {

using scalar::FixedSize;
using scalar::RowMajor;
using std::int32_t;
using std::int64_t;

// If n is from 2 to 6, calls f<n>() and returns true.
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
  return n == 0 ? 0 : scalar::factor_cholesky(a, RowMajor<T>{l.data, n, n});
}

// Returns the info.
template <class T>
int32_t factor_lu(const MatrixView<T>& a, const MatrixView<T>& lu, int32_t* row_pivots, int32_t* column_pivots) {
  if (std::min(a.rows, a.columns) >= blocked_size && column_pivots == nullptr) {
    const ScratchMatrix<T> work(a.rows, a.columns);
    work.assign(a);
    Blocked<T>::lu(work, row_pivots);
    lu.assign(work);
  } else {
    lu.assign(a);
    const auto factor_small = [&]<int n>() { scalar::factor_lu(RowMajor<T, FixedSize<n>>{lu.data}, row_pivots); };
    if (column_pivots != nullptr) scalar::factor_lu_completely(lu, row_pivots, column_pivots);
    else if (a.rows != a.columns || !with_small_size(a.rows, factor_small))
      scalar::factor_lu(RowMajor<T>{lu.data, a.rows, a.columns}, row_pivots);
  }
  return scalar::first_zero_pivot(lu);
}

// The rows of x have no gaps. Short of the blocked size, each way does the same arithmetic.
template <class T>
void solve_lower(const MatrixView<T>& a, bool unit_diagonal, const MatrixView<T>& x) {
  if (a.rows >= blocked_size && x.columns >= 8) return Blocked<T>::solve_lower(a, unit_diagonal, x);
  if (x.columns < 8 && with_small_size(a.rows, [&]<int n>() { solve_lower_small<n>(a, unit_diagonal, x); })) return;
  if (x.columns < 4) return scalar::substitute_forward(a, unit_diagonal, x);
  for (int64_t i = 0; i < a.rows; ++i) {
    T* const row = &x(i, 0);
    for (int64_t j = 0; j < i; ++j) {
      const T weight = a(i, j);
      const T* const known = &x(j, 0);
#pragma omp simd
      for (int64_t k = 0; k < x.columns; ++k) row[k] -= weight * known[k];
    }
    if (unit_diagonal) continue;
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
    return solve_each<T>(b,
                         [&](int64_t i, const MatrixView<T>& x) { scalar::apply_pivots(swaps[i], x, op.undo, false); });
  });
}

Tensor kernel(const TriangularSolve& op, const Tensor& a, const Tensor& b) {
  return with_floating_type(b.dtype(), [&]<class T>() {
    const MatrixBatch<T> as(a);
    return solve_each<T>(b, [&](int64_t i, const MatrixView<T>& x) {
      scalar::solve_triangular(as[i], op.upper, op.unit_diagonal, x, solve_lower<T>);
    });
  });
}

Tensor kernel(const Solve& op, const Tensor& /*a*/, const Tensor& lu, const Tensor& pivots, const Tensor& b) {
  const MatrixBatch<int32_t> swaps(pivots, 1);
  return with_floating_type(b.dtype(), [&]<class T>() {
    const MatrixBatch<T> lus(lu);
    return solve_each<T>(b, [&](int64_t i, const MatrixView<T>& x) {
      scalar::solve_factored(lus[i], swaps[i], op.transposed, x, solve_lower<T>);
    });
  });
}

Tensor kernel(const Determinant& op, const Tensor& /*a*/, const Tensor& lu, const Tensor& pivots) {
  if (rows_of(lu.shape()) == 0)
    return Dense::splat(batch_shape(lu.shape()), lu.dtype(), op.part == DeterminantPart::LogAbs ? 0 : 1);
  Tensor result = Dense::empty(batch_shape(lu.shape()), lu.dtype());
  const MatrixBatch<int32_t> swaps(pivots, 1);
  with_floating_type(lu.dtype(), [&]<class T>() {
    const MatrixBatch<T> lus(lu);
    T* const out = dense(result).elements<T>();
    lus.in_parallel(1, [&](int64_t first, int64_t last) {
      for (int64_t i = first; i < last; ++i) out[i] = static_cast<T>(scalar::determinant(op.part, lus[i], swaps[i]));
    });
  });
  return result;
}

Tensor kernel(const DiagonalSylvester&, const Tensor& /*p*/, const Tensor& /*q*/, const Tensor& sums, const Tensor& c) {
  return kernel(Binary{BinaryFn::Div}, c, sums);
}

}  // namespace lamina::detail::host
