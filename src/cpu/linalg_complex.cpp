// The kernel of ComplexFactors, on the private LAPACK. It computes in complex128.
#include <climits>
#include <cmath>
#include <complex>
#include <numeric>
#include <vector>

#include "src/core/dtypes.hpp"
#include "src/core/fail.hpp"
#include "src/core/traps.hpp"
#include "src/cpu/linalg_matrices.hpp"
#include "src/cpu/shape.hpp"

// Fortran takes every argument by reference, and then the length of each string.
extern "C" {
using LapackComplex = std::complex<double>;
void zgetrf_(const int& m, const int& n, LapackComplex* a, const int& lda, int* pivots, int& info);
void zgeqrfp_(const int& m, const int& n, LapackComplex* a, const int& lda, LapackComplex* tau, LapackComplex* work,
              const int& lwork, int& info);
void zungqr_(const int& m, const int& n, const int& k, LapackComplex* a, const int& lda, const LapackComplex* tau,
             LapackComplex* work, const int& lwork, int& info);
void zheevd_(const char& jobz, const char& uplo, const int& n, LapackComplex* a, const int& lda, double* w,
             LapackComplex* work, const int& lwork, double* rwork, const int& lrwork, int* iwork, const int& liwork,
             int& info, std::size_t, std::size_t);
void zgesdd_(const char& jobz, const int& m, const int& n, LapackComplex* a, const int& lda, double* s,
             LapackComplex* u, const int& ldu, LapackComplex* vh, const int& ldvh, LapackComplex* work,
             const int& lwork, double* rwork, int* iwork, int& info, std::size_t);
void zgeev_(const char& jobvl, const char& jobvr, const int& n, LapackComplex* a, const int& lda, LapackComplex* w,
            LapackComplex* vl, const int& ldvl, LapackComplex* vr, const int& ldvr, LapackComplex* work,
            const int& lwork, double* rwork, int& info, std::size_t, std::size_t);
void dgeev_(const char& jobvl, const char& jobvr, const int& n, double* a, const int& lda, double* wr, double* wi,
            double* vl, const int& ldvl, double* vr, const int& ldvr, double* work, const int& lwork, int& info,
            std::size_t, std::size_t);
}

namespace lamina::detail::host {
namespace complex_factors {
namespace {

using Number = std::complex<double>;

// Column-major, with no gaps. Any result is one of these, be it complex, real or whole.
struct Matrix {
  Matrix(int row_count, int column_count)
      : rows(row_count), columns(column_count), elements(static_cast<std::size_t>(row_count) * column_count) {}
  template <class T>
  explicit Matrix(const std::vector<T>& column)
      : rows(static_cast<int>(column.size())), columns(1), elements(column.begin(), column.end()) {}

  Number& operator()(std::int64_t i, std::int64_t j) { return elements[j * rows + i]; }
  Number* data() { return elements.data(); }
  std::span<Number> column(std::int64_t j) { return std::span(elements).subspan(j * rows, rows); }

  int rows, columns;
  std::vector<Number> elements;
};
// Empty if it did not converge.
using Factors = std::vector<Matrix>;

// Room for any routine to work in blocks.
int panel_work(const Matrix& a) { return 64 * (a.rows + a.columns + 65); }

Factors lu_by_rows(Matrix a) {
  std::vector<int> pivots(std::min(a.rows, a.columns));
  int info = 0;
  zgetrf_(a.rows, a.columns, a.data(), a.rows, pivots.data(), info);
  return {std::move(a), Matrix(pivots), Matrix(std::vector{info})};
}

// LAPACK's own replaces small pivots, and so hides the rank.
Factors lu_by_both(Matrix a) {
  const int steps = std::min(a.rows, a.columns);
  std::vector<int> row_pivots(steps);
  std::iota(row_pivots.begin(), row_pivots.end(), 1);
  std::vector<int> column_pivots = row_pivots;
  int info = 0;
  for (int k = 0; k < steps && info == 0; ++k) {
    double largest = 0;
    for (int j = k; j < a.columns; ++j)
      for (int i = k; i < a.rows; ++i)
        if (const double size = std::abs(a(i, j).real()) + std::abs(a(i, j).imag()); size > largest)
          largest = size, row_pivots[k] = i + 1, column_pivots[k] = j + 1;
    if (largest == 0) info = k + 1;
    for (int j = 0; j < a.columns; ++j) std::swap(a(k, j), a(row_pivots[k] - 1, j));
    for (int i = 0; i < a.rows; ++i) std::swap(a(i, k), a(i, column_pivots[k] - 1));
    for (int i = k + 1; i < a.rows && info == 0; ++i) a(i, k) /= a(k, k);
    for (int j = k + 1; j < a.columns; ++j)
      for (int i = k + 1; i < a.rows; ++i) a(i, j) -= a(i, k) * a(k, j);
  }
  return {std::move(a), Matrix(row_pivots), Matrix(std::vector{info}), Matrix(column_pivots)};
}

// The exponent is kept apart, so the product is out of range only if the result is.
Factors determinant_of(Matrix a) {
  Factors lu = lu_by_rows(std::move(a));
  const auto scaled = [](Number z, int power) {
    return Number(std::ldexp(z.real(), power), std::ldexp(z.imag(), power));
  };
  Number product = 1;
  int exponent = 0;
  for (int i = 0; i < lu[0].rows; ++i) {
    product *= lu[1](i, 0).real() == i + 1 ? lu[0](i, i) : -lu[0](i, i);
    int power = 0;
    std::frexp(std::abs(product), &power);
    product = scaled(product, -power);
    exponent += power;
  }
  return {Matrix(std::vector{scaled(product, exponent)})};
}

Factors qr_of(Matrix a, bool is_complete) {
  const int steps = std::min(a.rows, a.columns);
  Matrix q(a.rows, is_complete ? a.rows : steps);
  Matrix r(q.columns, a.columns);
  std::vector<Number> weights(steps);
  std::vector<Number> work(panel_work(a));
  int info = 0;
  zgeqrfp_(a.rows, a.columns, a.data(), a.rows, weights.data(), work.data(), panel_work(a), info);
  for (int j = 0; j < a.columns; ++j) std::copy_n(&a(0, j), std::min(j + 1, steps), &r(0, j));
  std::copy_n(a.data(), std::int64_t{a.rows} * steps, q.data());
  zungqr_(q.rows, q.columns, steps, q.data(), q.rows, weights.data(), work.data(), panel_work(a), info);
  return {std::move(q), std::move(r)};
}

// Turns a vector, and its partner if it has one, so that its largest element is positive.
void fix_phase(std::span<Number> vector, std::span<Number> partner = {}) {
  const auto size_of = [](Number z) { return std::norm(z); };
  const double largest = size_of(*std::ranges::max_element(vector, {}, size_of));
  Number& anchor =
      *std::ranges::find_if(vector, [&](Number z) { return !(size_of(z) < largest * (1 - ComplexFactors::tie)); });
  const double size = std::abs(anchor);
  const Number turn = std::conj(anchor) / size;
  for (const std::span<Number> each : {vector, partner})
    for (Number& z : each) z *= turn;
  anchor = size;
}

Factors eigh_of(Matrix a) {
  const int n = a.rows;
  for (int j = 0; j < n; ++j)
    for (int i = j; i < n; ++i) a(i, j) = 0.5 * a(i, j) + 0.5 * std::conj(a(j, i));
  const int size = n * n + panel_work(a);
  std::vector<double> values(n);
  std::vector<Number> work(size);
  std::vector<double> reals(2 * std::int64_t{size});
  std::vector<int> indices(5 * n + 3);
  int info = 0;
  zheevd_('V', 'L', n, a.data(), n, values.data(), work.data(), size, reals.data(), 2 * size, indices.data(), 5 * n + 3,
          info, 1, 1);
  if (info != 0) return {};
  for (int j = 0; j < n; ++j) fix_phase(a.column(j));
  return {Matrix(values), std::move(a)};
}

Factors svd_of(Matrix a, bool is_full) {
  const int n = a.columns;
  const int size = n * n + panel_work(a);
  Matrix u(a.rows, is_full ? a.rows : n);
  Matrix adjoint(n, n);
  std::vector<double> values(n);
  std::vector<Number> work(size);
  std::vector<double> reals(std::int64_t{n} * (5 * std::int64_t{n} + 2 * std::int64_t{a.rows} + 7));
  std::vector<int> indices(8 * std::int64_t{n});
  int info = 0;
  zgesdd_(is_full ? 'A' : 'S', a.rows, n, a.data(), a.rows, values.data(), u.data(), a.rows, adjoint.data(), n,
          work.data(), size, reals.data(), indices.data(), info, 1);
  if (info != 0) return {};
  Matrix v(n, n);
  for (int j = 0; j < n; ++j) {
    for (int i = 0; i < n; ++i) v(i, j) = std::conj(adjoint(j, i));
    fix_phase(v.column(j), u.column(j));
  }
  return {Matrix(values), std::move(u), std::move(v)};
}

// In real arithmetic, the eigenvalues that are real or conjugate are exactly so. Returns LAPACK's info.
int eig_of_real(Matrix& a, Matrix& values, Matrix& vectors) {
  const int n = a.rows;
  std::vector<double> elements(a.elements.size());
  std::ranges::transform(a.elements, elements.begin(), [](Number z) { return z.real(); });
  std::vector<double> re(n);
  std::vector<double> im(n);
  std::vector<double> columns(vectors.elements.size() + 1);
  std::vector<double> work(panel_work(a));
  int info = 0;
  dgeev_('N', vectors.columns > 0 ? 'V' : 'N', n, elements.data(), n, re.data(), im.data(), nullptr, 1, columns.data(),
         n, work.data(), panel_work(a), info, 1, 1);
  for (std::int64_t j = 0; j < n && info == 0; ++j) {
    values(j, 0) = {re[j], im[j]};
    // The two columns of a pair hold the parts of its first vector.
    for (std::int64_t i = 0; i < n && vectors.columns > 0; ++i)
      vectors(i, j) = im[j] < 0 ? std::conj(vectors(i, j - 1))
                                : Number(columns[j * n + i], im[j] > 0 ? columns[(j + 1) * n + i] : 0);
  }
  return info;
}

Factors eig_of(Matrix a, bool has_vectors) {
  const int n = a.rows;
  Matrix values(n, 1);
  Matrix vectors(n, has_vectors ? n : 0);
  int info = 0;
  if (std::ranges::all_of(a.elements, [](Number z) { return z.imag() == 0; })) {
    info = eig_of_real(a, values, vectors);
  } else {
    std::vector<Number> work(panel_work(a));
    std::vector<double> reals(2 * std::int64_t{n});
    zgeev_('N', has_vectors ? 'V' : 'N', n, a.data(), n, values.data(), nullptr, 1, vectors.data(), n, work.data(),
           panel_work(a), reals.data(), info, 1, 1);
  }
  if (info != 0) return {};
  std::vector<int> order(n);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](int j) { return std::tuple(values(j, 0).real(), values(j, 0).imag(), j); });
  Factors sorted{values, vectors};
  for (int j = 0; j < n; ++j) {
    sorted[0](j, 0) = values(order[j], 0);
    if (!has_vectors) continue;
    std::ranges::copy(vectors.column(order[j]), sorted[1].column(j).begin());
    fix_phase(sorted[1].column(j));
  }
  return sorted;
}

Factors factors_of(Factorisation kind, Matrix a) {
  using enum Factorisation;
  if (kind == Lu) return lu_by_rows(std::move(a));
  if (kind == CompleteLu) return lu_by_both(std::move(a));
  if (!std::ranges::all_of(a.elements, [](Number z) { return std::isfinite(z.real()) && std::isfinite(z.imag()); }))
    return {};
  if (kind == Determinant) return determinant_of(std::move(a));
  if (kind == Qr || kind == CompleteQr) return qr_of(std::move(a), kind == CompleteQr);
  if (kind == Svd || kind == FullSvd) return svd_of(std::move(a), kind == FullSvd);
  return kind == Eigh ? eigh_of(std::move(a)) : eig_of(std::move(a), kind == Eig);
}

// Of a matrix with no elements: a determinant is 1, and the one factor that has any is the identity.
Factors factors_of_nothing(Factorisation kind, int rows, std::size_t count) {
  if (kind == Factorisation::Determinant) return {Matrix(std::vector{1})};
  Factors factors(count, Matrix(0, 0));
  if (kind == Factorisation::Lu || kind == Factorisation::CompleteLu) factors[2] = Matrix(1, 1);
  if (kind == Factorisation::CompleteQr || kind == Factorisation::FullSvd) {
    Matrix& identity = factors[kind == Factorisation::FullSvd ? 1 : 0] = Matrix(rows, rows);
    for (int i = 0; i < rows; ++i) identity(i, i) = 1;
  }
  return factors;
}

// Writes the `size` numbers of one example of a result. With no matrix they are NaN.
template <class T>
void write_factor(Matrix* factor, T* out, std::int64_t size) {
  if (factor == nullptr) return std::ranges::fill(std::span(out, size), not_a_number<T>), void();
  const bool has_parts = size == 2 * std::ssize(factor->elements);
  for (int i = 0; i < factor->rows; ++i) {
    for (int j = 0; j < factor->columns; ++j) {
      *out++ = static_cast<T>((*factor)(i, j).real());
      if (has_parts) *out++ = static_cast<T>((*factor)(i, j).imag());
    }
  }
}

}  // namespace
}  // namespace complex_factors

TensorList kernel(const ComplexFactors& op, const Tensor& a) {
  using namespace complex_factors;
  const std::int64_t m = a.shape().end()[-3];
  const std::int64_t n = a.shape().end()[-2];
  const std::int64_t count = numel_of(sublist(a.shape(), 0, a.ndim() - 3));
  const auto shorter = static_cast<double>(std::min(m, n));
  if (8 * shorter * shorter + 128 * static_cast<double>(m + n) > INT_MAX && count > 0)
    fail<ShapeError>("a complex matrix of {} by {} needs more work space than LAPACK can count", m, n);
  TensorList results = empty_results(op, a);
  if (std::ranges::all_of(results, [](const Tensor& factor) { return factor.numel() == 0; })) return results;
  const Tensor source = row_major(a.dtype() == float64 ? a : kernel(Convert{float64}, a));
  const std::int64_t cost = 64 + 8 * std::min(m * n, parallel_threshold) * std::min(m, n);
  parallel_for(count, cost, [&](std::int64_t first, std::int64_t last) {
    const HeldTraps held;
    for (std::int64_t each = first; each < last; ++each) {
      Matrix matrix(static_cast<int>(m), static_cast<int>(n));
      const double* parts = dense(source).elements<double>() + each * m * n * 2;
      for (std::int64_t i = 0; i < m * n; ++i) matrix(i / n, i % n) = {parts[2 * i], parts[2 * i + 1]};
      Factors factors = m * n == 0 ? factors_of_nothing(op.kind, matrix.rows, results.size())
                                   : factors_of(op.kind, std::move(matrix));
      for (std::size_t i = 0; i < results.size(); ++i) {
        const std::int64_t size = results[i].numel() / count;
        with_element_type(results[i].dtype(), [&]<class T>() {
          write_factor(factors.empty() ? nullptr : &factors[i], dense(results[i]).elements<T>() + each * size, size);
        });
      }
    }
  });
  return results;
}

}  // namespace lamina::detail::host
