#include "src/cpu/linalg_lapack.hpp"

#include <climits>
#include <cstddef>
#include <vector>

#include "src/core/traps.hpp"

// Fortran takes every argument by reference, and then the length of each string.
extern "C" {
void dgeqrf_(const int& m, const int& n, double* a, const int& lda, double* tau, double* work, const int& lwork,
             int& info);
void dorgqr_(const int& m, const int& n, const int& k, double* a, const int& lda, const double* tau, double* work,
             const int& lwork, int& info);
void dsyevd_(const char& jobz, const char& uplo, const int& n, double* a, const int& lda, double* w, double* work,
             const int& lwork, int* iwork, const int& liwork, int& info, std::size_t, std::size_t);
void dgesdd_(const char& jobz, const int& m, const int& n, double* a, const int& lda, double* s, double* u,
             const int& ldu, double* vt, const int& ldvt, double* work, const int& lwork, int* iwork, int& info,
             std::size_t);
}

namespace lamina::detail::host::lapack {
namespace {

// Enough for any routine to apply its reflections in blocks: a panel of 64 for each line, and their triangular factor.
constexpr std::int64_t block_work(std::int64_t lines) { return 64 * (lines + 65); }

struct Sizes {
  explicit Sizes(View a)
      : rows(static_cast<int>(a.rows)), columns(static_cast<int>(a.columns)), step(static_cast<int>(a.column_step)) {}

  int rows, columns, step;
};

// Calls routine(work, its size, info), and returns whether that succeeded. LAPACK's search for singular values
// divides by zero on purpose.
template <class Routine>
bool run_with_work(std::int64_t size, const Routine& routine) {
  const ScratchMatrix<double> work(size, 1);
  const HeldTraps held;
  int info = 0;
  routine(work.data, static_cast<int>(size), info);
  return info == 0;
}

// By their manuals, dsyevd needs 2 n^2 + 6 n + 1, and dgesdd 4 n^2 + 7 n + m.
constexpr std::int64_t spectrum_work(std::int64_t m, std::int64_t n, std::int64_t squares) {
  return squares * n * n + 8 * n + block_work(m + n);
}

}  // namespace

bool suits(View a, std::int64_t least_side) {
  const auto [shorter, longer] = std::minmax(a.rows, a.columns);
  if (longer > INT_MAX / 64 || spectrum_work(longer, shorter, 4) > INT_MAX) return false;
  return shorter >= least_side / 4 && longer * shorter * shorter >= least_side * least_side * least_side;
}

void factor_householder(View a, View q) {
  const Sizes of_a(a);
  const Sizes of_q(q);
  const int steps = std::min(of_a.rows, of_a.columns);
  std::vector<double> weights(steps);
  run_with_work(block_work(std::max(a.columns, q.columns)), [&](double* work, int size, int& info) {
    dgeqrf_(of_a.rows, of_a.columns, a.data, of_a.step, weights.data(), work, size, info);
    for (int j = 0; j < steps; ++j) std::copy(&a(j, j), &a(0, j) + a.rows, &q(j, j));
    dorgqr_(of_q.rows, of_q.columns, steps, q.data, of_q.step, weights.data(), work, size, info);
  });
}

bool diagonalise(View a, bool is_symmetric, double* values, View u, View v) {
  const Sizes of_a(a);
  const int n = of_a.columns;
  const bool vectors = v.columns > 0;
  std::vector<int> indices(8 * a.columns);
  if (is_symmetric) {
    return run_with_work(spectrum_work(n, n, vectors ? 2 : 0), [&](double* work, int size, int& info) {
      dsyevd_(vectors ? 'V' : 'N', 'L', n, a.data, of_a.step, values, work, size, indices.data(), 8 * n, info, 1, 1);
      for (std::int64_t j = 0; j < v.columns; ++j) std::copy_n(&a(0, j), n, &v(0, j));
    });
  }
  return run_with_work(spectrum_work(a.rows, n, vectors ? 4 : 0), [&](double* work, int size, int& info) {
    const char job = u.columns > n ? 'A' : 'S';
    dgesdd_(vectors ? job : 'N', of_a.rows, n, a.data, of_a.step, values, u.data, Sizes(u).step, v.data, Sizes(v).step,
            work, size, indices.data(), info, 1);
    if (!vectors) return;
    const MatrixView<double> v_transposed = a.row_range(0, n);
    for (int j = 0; j < n; ++j) std::copy_n(&v(0, j), n, &v_transposed(0, j));
    assign_in_parallel(v.transposed(), v_transposed);
  });
}

}  // namespace lamina::detail::host::lapack
