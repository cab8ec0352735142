// The merge step of LAPACK's divide and conquer for symmetric eigenvalues, on threads. LAPACK's own runs on one, which
// makes eigh about a tenth slower on two.

#include <atomic>
#include <cmath>
#include <vector>

#include "src/core/traps.hpp"
#include "src/cpu/linalg_blocked.hpp"

namespace lamina::detail::host {

// NOLINTBEGIN(misc-use-internal-linkage, readability-non-const-parameter)
extern "C" {

// Root number i of the secular equation, and poles - root. Up to 2 poles, it gives the eigenvector in place of that.
void dlaed4_(const int& k, const int& i, const double* poles, const double* z, double* gaps, const double& rho,
             double& root, int& info);

// Diagonalises diag(poles) + rho z z^T, and sets q to its eigenvectors in the basis `halves`. Of that basis, counts[0]
// vectors lie in the first n1 rows, counts[2] in the others, and the counts[1] between them in both.
[[gnu::visibility("hidden")]] void dlaed3_(const int& k, const int& n, const int& n1, double* roots, double* q,
                                           const int& ldq, const double& rho, const double* poles, double* halves,
                                           const int* order, const int* counts, double* z, double* /*work*/,
                                           int& info) {
  using std::int64_t;
  const MatrixView<double> gaps{q, n, k, 1, ldq};
  std::atomic<int> failure = 0;
  parallel_for(k, int64_t{16} * k, [&](int64_t first, int64_t last) {
    const HeldTraps held;
    for (auto j = static_cast<int>(first); j < last; ++j) {
      int status = 0;
      dlaed4_(k, j + 1, poles, z, &gaps(0, j), rho, roots[j], status);
      if (status != 0) failure = status;
    }
  });
  info = failure;
  if (info != 0 || k == 0) return;

  // Gu and Eisenstat: the z for which the computed roots are exact makes the eigenvectors z / gaps orthogonal.
  std::vector<double> squares(k, 1);
  parallel_for(k > 2 ? k : 0, k, [&](int64_t first, int64_t last) {
    for (int64_t j = 0; j < k; ++j)
#pragma omp simd
      for (int64_t i = first; i < last; ++i) squares[i] *= gaps(i, j) / (poles[i] - poles[j] - (i == j ? 1 : 0));
    for (int64_t i = first; i < last; ++i) z[i] = std::copysign(std::sqrt(squares[i]), z[i]);
  });

  const ScratchMatrix<double> vectors(k, k);
  const MatrixView<double> top{halves, n1, counts[0] + counts[1], 1, n1};
  const MatrixView<double> bottom{halves + n1 * top.columns, n - n1, counts[1] + counts[2], 1, n - n1};
  constexpr int64_t unit = 24;  // Whole tiles of the product.
  parallel_for(ceil_div(k, unit), unit * k * n / 32, [&](int64_t first, int64_t last) {
    const int64_t end = std::min<int64_t>(last * unit, k);
    for (int64_t j = first * unit; j < end; ++j) {
      double* const column = &gaps(0, j);
      double sum = 0;
#pragma omp simd reduction(+ : sum)
      for (int64_t i = 0; i < k; ++i) {
        if (k > 2) column[i] = z[i] / column[i];
        sum += column[i] * column[i];
      }
      const double scale = 1 / std::sqrt(sum);
      for (int64_t i = 0; i < k; ++i) vectors(i, j) = scale * column[order[i] - 1];
    }
    const auto transform = [&](const MatrixView<double>& basis, int64_t first_vector, int64_t first_row) {
      const auto part = [&](const MatrixView<double>& whole, int64_t from, int64_t rows) {
        return whole.row_range(from, from + rows).column_range(first * unit, end);
      };
      const MatrixView<double> out = part(gaps, first_row, basis.rows);
      if (basis.columns == 0) out.fill(0);
      else Blocked<double>::multiply(basis, part(vectors, first_vector, basis.columns), out, false);
    };
    transform(top, 0, 0);
    transform(bottom, counts[0], n1);
  });
}
}
// NOLINTEND(misc-use-internal-linkage, readability-non-const-parameter)

}  // namespace lamina::detail::host
