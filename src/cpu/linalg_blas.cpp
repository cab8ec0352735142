// The BLAS routines in which LAPACK spends its time, on lamina's kernels, threads and memory. The rest come from the
// reference BLAS. Only the library's private LAPACK can see these. It keeps no state and owns nothing, so a DeviceError
// may unwind through it.

#include <bit>
#include <cmath>
#include <cstddef>
#include <string_view>

#include "src/cpu/linalg_blocked.hpp"
#include "src/cpu/linalg_orthogonal.hpp"

namespace lamina::detail::host::blas {
namespace {

using std::int64_t;
using View = MatrixView<double>;

bool is(char option, char letter) { return (option & ~0x20) == letter; }  // In either case.

// The matrix, after any transposing, has these rows and columns.
View matrix(double* data, int rows, int columns, int step, char transposing = 'N') {
  return is(transposing, 'N') ? View{data, rows, columns, 1, step} : View{data, rows, columns, step, 1};
}

View column(double* data, int size, int step) { return {data, size, 1, step, 0}; }

// to = factor from, column by column.
void scale_into(const View& to, double factor, const View& from) {
  for (int64_t j = 0; j < to.columns; ++j)
    for (int64_t i = 0; i < to.rows; ++i) to(i, j) = factor * from(i, j);
}

// c = alpha a b + beta c. The threads share the longer side of c, and the factor along the shorter one is scaled.
void multiply(double alpha, const View& a, const View& b, double beta, const View& c) {
  if (c.rows == 0 || c.columns == 0) return;
  if (c.columns > c.rows) return multiply(alpha, b.transposed(), a.transposed(), beta, c.transposed());
  if (alpha != 1) {
    const bool by_rows = b.row_step != 1 && b.columns > 1;
    const ScratchMatrix<double> scaled(by_rows ? b.columns : b.rows, by_rows ? b.rows : b.columns);
    scale_into(scaled, alpha, by_rows ? b.transposed() : b);
    return multiply(1, a, by_rows ? scaled.transposed() : View(scaled), beta, c);
  }
  if (beta != 0 && beta != 1) scale_into(c, beta, c);
  constexpr int64_t unit = 24;  // Whole tiles of the product, and whole cache lines.
  parallel_for(ceil_div(c.rows, unit), unit * b.rows * (b.columns + 16) / 32, [&](int64_t first, int64_t last) {
    const int64_t end = std::min(last * unit, c.rows);
    Blocked<double>::multiply(a.row_range(first * unit, end), b, c.row_range(first * unit, end), beta != 0);
  });
}

// Where part `number` of the columns of a lower triangle starts, if all `parts` have about the same area.
int64_t start_of_part(int64_t n, int64_t number, int64_t parts) {
  const double left = std::sqrt(static_cast<double>(parts - number) / static_cast<double>(parts));
  return n - static_cast<int64_t>(left * static_cast<double>(n));
}

}  // namespace

// NOLINTBEGIN(misc-use-internal-linkage, readability-non-const-parameter, bugprone-reserved-identifier)
#pragma GCC visibility push(hidden)
extern "C" {

void dgemm_(const char& transa, const char& transb, const int& m, const int& n, const int& k, const double& alpha,
            double* a, const int& lda, double* b, const int& ldb, const double& beta, double* c, const int& ldc) {
  multiply(alpha, matrix(a, m, k, lda, transa), matrix(b, k, n, ldb, transb), beta, matrix(c, m, n, ldc));
}

void dgemv_(const char& trans, const int& m, const int& n, const double& alpha, double* a, const int& lda, double* x,
            const int& incx, const double& beta, double* y, const int& incy) {
  const auto [rows, columns] = is(trans, 'N') ? std::pair(m, n) : std::pair(n, m);
  if (columns > 0)
    multiply(alpha, matrix(a, rows, columns, lda, trans), column(x, columns, incx), beta, column(y, rows, incy));
}

void dger_(const int& m, const int& n, const double& alpha, double* x, const int& incx, double* y, const int& incy,
           double* a, const int& lda) {
  multiply(alpha, column(x, m, incx), column(y, n, incy).transposed(), 1, matrix(a, m, n, lda));
}

// The triangle is a small one, so it is filled up with zeros.
void dtrmm_(const char& side, const char& uplo, const char& transa, const char& diag, const int& m, const int& n,
            const double& alpha, double* a, const int& lda, double* b, const int& ldb) {
  const int size = is(side, 'L') ? m : n;
  const View stored = matrix(a, size, size, lda, transa);
  const bool is_lower = is(uplo, 'L') == is(transa, 'N');
  const ScratchMatrix<double> triangle(size, size);
  triangle.assign([&](int64_t i, int64_t j) {
    if (i == j) return is(diag, 'U') ? 1 : stored(i, j);
    return (i > j) == is_lower ? stored(i, j) : 0;
  });
  const View out = matrix(b, m, n, ldb);
  const ScratchMatrix<double> old(m, n);
  for (int64_t j = 0; j < n; ++j) std::copy_n(&out(0, j), m, &old(0, j));
  if (is(side, 'L')) multiply(alpha, triangle, old, 0, out);
  else multiply(alpha, old, triangle, 0, out);
}

// As the reduction of a lower triangle calls it: with unit steps, and with beta 0. The parts do not depend on the
// number of threads, so neither does the sum.
void dsymv_(const char& /*uplo*/, const int& n, const double& alpha, double* a, const int& lda, const double* x,
            const int& /*incx*/, const double& /*beta*/, double* y, const int& /*incy*/) {
  const int64_t area = int64_t{n} * n / 2;
  const auto parts =
      static_cast<int64_t>(std::bit_floor<std::uint64_t>(std::clamp<int64_t>(area / (parallel_threshold / 2), 1, 16)));
  const ScratchMatrix<double> sums(n, parts);
  parallel_for(parts, area / parts, [&](int64_t first, int64_t last) {
    for (int64_t part = first; part < last; ++part) {
      const int64_t start = start_of_part(n, part, parts);
      std::fill_n(&sums(0, part), n, 0.0);
      sweeps().add_symmetric_product({a + start * (lda + 1), start_of_part(n, part + 1, parts) - start, n - start, lda},
                                     x + start, &sums(start, part));
    }
  });
  for (int64_t part = 1; part < parts; ++part)
#pragma omp simd
    for (int64_t i = 0; i < n; ++i) sums.data[i] += sums.data[part * sums.column_step + i];
  for (int64_t i = 0; i < n; ++i) y[i] = alpha * sums.data[i];
}

// As that reduction calls it: c += alpha [a b] [b a]^T, on and below the diagonal, and a little above it.
void dsyr2k_(const char& /*uplo*/, const char& /*trans*/, const int& n, const int& k, const double& alpha, double* a,
             const int& lda, double* b, const int& ldb, const double& /*beta*/, double* c, const int& ldc) {
  const ScratchMatrix<double> left(n, int64_t{2} * k);
  const ScratchMatrix<double> right(n, int64_t{2} * k);
  for (const auto& [from, first] : {std::pair(matrix(a, n, k, lda), 0), std::pair(matrix(b, n, k, ldb), k)}) {
    scale_into(left.column_range(first, first + k), alpha, from);
    scale_into(right.column_range(k - first, 2 * k - first), 1, from);
  }
  constexpr int64_t width = 96;
  for (int64_t j = 0; j < n; j += width) {
    const int64_t end = std::min<int64_t>(j + width, n);
    multiply(1, left.row_range(j, n), right.row_range(j, end).transposed(), 1,
             matrix(c, n, n, ldc).row_range(j, n).column_range(j, end));
  }
}

int iparmq_(const int& question, const char* routine, const char* options, const int& n1, const int& n2, const int& n3,
            const int& n4, std::size_t routine_size, std::size_t options_size);

// LAPACK's tuning, which its manual leaves to each site. The panels are whole tiles of the product, and are narrow
// where they must be factored, which goes column by column.
int ilaenv_(const int& question, const char* routine, const char* options, const int& n1, const int& n2, const int& n3,
            const int& n4, std::size_t routine_size, std::size_t options_size) {
  enum Question : std::uint8_t {
    PanelWidth = 1,
    LeastPanelWidth = 2,
    UnblockedSize = 3,
    LeafSize = 9,
    FirstOfQrAlgorithm = 12
  };
  if (question >= FirstOfQrAlgorithm)
    return iparmq_(question, routine, options, n1, n2, n3, n4, routine_size, options_size);
  const std::string_view family(routine, 4);
  if (question == PanelWidth && family == "DORM") return 60;
  if (question == PanelWidth) return family == "DGEQ" || family == "DORG" ? 36 : 24;
  if (question == LeastPanelWidth) return 2;
  if (question == UnblockedSize) return 32;
  return question == LeafSize ? 25 : 1;  // The others ask whether the arithmetic is IEEE's.
}

// LAPACK's own would print and end the process. After this one, the routine returns its info.
void xerbla_(const char* /*routine*/, const int& /*argument*/) {}

// With that gone, this is all that LAPACK needs of Fortran's run-time library: the // operator.
void _gfortran_concat_string(std::size_t size, char* out, std::size_t left_size, const char* left,
                             std::size_t right_size, const char* right) {
  std::fill_n(out, size, ' ');
  const std::size_t done = std::string_view(left, left_size).copy(out, size);
  std::string_view(right, right_size).copy(out + done, size - done);
}
}
#pragma GCC visibility pop
// NOLINTEND(misc-use-internal-linkage, readability-non-const-parameter, bugprone-reserved-identifier)

}  // namespace lamina::detail::host::blas
