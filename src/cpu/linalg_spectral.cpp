// Eigh and Svd. For a matrix that is neither tiny nor large, reflections reduce it to two diagonals, and the implicitly
// shifted QR iteration clears the second.

#include <numeric>
#include <optional>

#include "src/core/dtypes.hpp"
#include "src/cpu/linalg_lapack.hpp"
#include "src/cpu/linalg_orthogonal.hpp"
#include "src/scalar/orthogonal.hpp"

namespace lamina::detail::host {
namespace {

using std::int64_t;

// Where LAPACK takes over, as measured.
constexpr int64_t large_spectrum_side = 160;

constexpr double epsilon = std::numeric_limits<double>::epsilon();

// The eigenvalue of [[a, b], [b, c]] that is nearer to c.
double wilkinson_shift(double a, double b, double c) {
  const double half_gap = (a - c) / 2;
  return c - b * (b / (half_gap + std::copysign(Givens(half_gap, b).length, half_gap)));
}

// Replaces (x, y) as a Rotation does.
void rotate(const Givens& givens, double& x, double& y) {
  std::tie(x, y) = std::pair(givens.cos * x + givens.sin * y, givens.cos * y - givens.sin * x);
}

// The diagonal d and the one above it, e, of a normalised matrix.
class TwoDiagonals {
 public:
  explicit TwoDiagonals(int64_t n) : storage_(2, n) {}

  double& d(int64_t i) const { return storage_[0][i]; }
  double& e(int64_t i) const { return storage_[1][i]; }

  // Calls step(first, last), both included, on the last block that has no zero in e, until e is all zero. It gives up
  // and returns false after far more steps than any matrix is known to need.
  template <class Step>
  bool clear_second_diagonal(const Step& step) const {
    int64_t steps_left = 60 * storage_.columns;
    for (int64_t last = storage_.columns - 1; last > 0;) {
      int64_t first = last;
      while (first > 0 && !is_negligible(first - 1)) --first;
      if (first > 0) e(first - 1) = 0;
      if (first == last) --last;
      else if (steps_left-- > 0) step(first, last);
      else return false;
    }
    return true;
  }

 private:
  bool is_negligible(int64_t i) const {
    return std::abs(e(i)) <= epsilon * (std::abs(d(i)) + std::abs(d(i + 1))) + 1e-100;
  }

  Rows storage_;
};

// A matrix, divided by its unit, and its factors u diag(d) v^T, in no order and with any signs.
struct Spectrum {
  Rows columns, u, v;
  TwoDiagonals band;
};

class EighIteration {
 public:
  static constexpr bool is_symmetric = true;

  explicit EighIteration(const Spectrum& spectrum)
      : n_(spectrum.columns.rows),
        matrix_(spectrum.columns),
        vectors_(spectrum.v),
        band_(spectrum.band),
        update_(1, n_),
        reflections_(n_ - 1, n_, 1) {}

  // Returns whether it converged.
  bool run() {
    tridiagonalise();
    if (vectors_.rows > 0) reflections_.write_product(vectors_);
    const bool converged = band_.clear_second_diagonal([&](int64_t first, int64_t last) { step(first, last); });
    rotations_.flush();
    return converged;
  }

 private:
  // H a H = a - v w^T - w v^T, where w = p - (weight / 2) (p . v) v and p = weight a v.
  void tridiagonalise() {
    for (int64_t j = 0; j < n_; ++j) {
      band_.d(j) = matrix_(j, j);
      const int64_t next = j + 1;
      if (next == n_) break;
      band_.e(j) = reflections_.choose(j, matrix_[j]);
      const double weight = reflections_.weight(j);
      if (weight == 0) continue;

      const double* const v = reflections_.direction(j);
      double* const w = update_[0];
      const RowBlock rest = matrix_.block(next, n_, next);
      const int64_t start = Rows::step_start(next);
      sweeps().combine(rest, v + next, w + start);
      const double along_v = weight / 2 * std::inner_product(v + next, v + n_, w + next, 0.0);
      for (int64_t i = start; i < n_; ++i) w[i] = i < next ? 0 : weight * (w[i] - along_v * v[i]);
      sweeps().subtract_outer(rest, v + next, w + start, w + next, v + start);
    }
  }

  // Chases the bulge that the shift makes down the block.
  void step(int64_t first, int64_t last) {
    double x = band_.d(first) - wilkinson_shift(band_.d(last - 1), band_.e(last - 1), band_.d(last));
    double bulge = band_.e(first);
    for (int64_t k = first; k < last; ++k) {
      const Givens givens(x, bulge);
      rotations_.push(k, k + 1, givens);
      if (k > first) band_.e(k - 1) = givens.length;
      const double mixed = givens.sin * (band_.d(k + 1) - band_.d(k)) + 2 * givens.cos * band_.e(k);
      band_.d(k) += givens.sin * mixed;
      band_.d(k + 1) -= givens.sin * mixed;
      x = band_.e(k) = givens.cos * mixed - band_.e(k);
      if (k + 1 == last) break;
      bulge = givens.sin * band_.e(k + 1);
      band_.e(k + 1) *= givens.cos;
    }
  }

  int64_t n_;
  const Rows &matrix_, &vectors_;
  const TwoDiagonals& band_;
  Rows update_;
  Reflections reflections_;
  RotationQueue rotations_{vectors_};
};

class SvdIteration {
 public:
  static constexpr bool is_symmetric = false;

  explicit SvdIteration(const Spectrum& spectrum)
      : n_(spectrum.columns.rows),
        columns_(spectrum.columns),
        u_(spectrum.u),
        v_(spectrum.v),
        band_(spectrum.band),
        update_(1, columns_.columns),
        left_(n_, columns_.columns, 0),
        right_(std::max<int64_t>(n_ - 1, 0), n_, 1) {}

  // Returns whether it converged.
  bool run() {
    bidiagonalise();
    if (u_.rows > 0) {
      left_.write_product(u_);
      right_.write_product(v_);
    }
    const bool converged = band_.clear_second_diagonal([&](int64_t first, int64_t last) {
      if (!split_at_zero(first, last)) step(first, last);
    });
    u_rotations_.flush();
    v_rotations_.flush();
    return converged;
  }

 private:
  void bidiagonalise() {
    for (int64_t j = 0; j < n_; ++j) {
      band_.d(j) = left_.choose(j, columns_[j]);
      const int64_t next = j + 1;
      if (next == n_) break;
      left_.apply(j, columns_, next, n_);
      band_.e(j) = right_.choose(j, &columns_(0, j), columns_.row_step);
      if (right_.weight(j) == 0) continue;

      const RowBlock rest = columns_.block(next, n_, next);
      const double* const v = right_.direction(j) + next;
      sweeps().combine(rest, v, update_[0]);
      for (int64_t i = 0; i < rest.width; ++i) update_(0, i) *= right_.weight(j);
      sweeps().subtract_outer(rest, v, update_[0], nullptr, nullptr);
    }
  }

  // A zero on the diagonal would stop the shift from getting through, so its row or column is rotated away instead.
  bool split_at_zero(int64_t first, int64_t last) {
    double size = std::abs(band_.d(last));
    for (int64_t k = first; k < last; ++k) size = std::max({size, std::abs(band_.d(k)), std::abs(band_.e(k))});
    int64_t zero = first;
    while (zero <= last && std::abs(band_.d(zero)) > epsilon * size) ++zero;
    if (zero > last) return false;

    band_.d(zero) = 0;
    const bool in_row = zero < last;
    const int64_t direction = in_row ? 1 : -1;
    const int64_t end = in_row ? last : first;
    const auto beyond = [&](int64_t k) -> double& { return band_.e(in_row ? k : k - 1); };
    double bulge = 0;
    for (int64_t k = zero; k != end; k += direction) {
      if (k == zero) bulge = std::exchange(beyond(k), 0);
      const int64_t next = k + direction;
      const Givens givens(band_.d(next), bulge);
      (in_row ? u_rotations_ : v_rotations_).push(next, zero, givens);
      band_.d(next) = givens.length;
      bulge = 0;
      if (next != end) rotate(givens, beyond(next), bulge);
    }
    return true;
  }

  // The Golub-Kahan step: a QR step on b^T b that never forms it.
  void step(int64_t first, int64_t last) {
    const auto column_squares = [&](int64_t k) {
      return band_.d(k) * band_.d(k) + (k > first ? band_.e(k - 1) * band_.e(k - 1) : 0);
    };
    double x = column_squares(first) -
               wilkinson_shift(column_squares(last - 1), band_.d(last - 1) * band_.e(last - 1), column_squares(last));
    double bulge = band_.d(first) * band_.e(first);
    for (int64_t k = first; k < last; ++k) {
      const Givens right(x, bulge);
      v_rotations_.push(k, k + 1, right);
      if (k > first) band_.e(k - 1) = right.length;
      rotate(right, band_.d(k), band_.e(k));
      bulge = right.sin * band_.d(k + 1);
      band_.d(k + 1) *= right.cos;

      const Givens left(band_.d(k), bulge);
      u_rotations_.push(k, k + 1, left);
      band_.d(k) = left.length;
      rotate(left, band_.e(k), band_.d(k + 1));
      if (k + 1 == last) break;
      x = band_.e(k);
      bulge = left.sin * band_.e(k + 1);
      band_.e(k + 1) *= left.cos;
    }
  }

  int64_t n_;
  const Rows &columns_, &u_, &v_;
  const TwoDiagonals& band_;
  Rows update_;
  Reflections left_, right_;
  RotationQueue u_rotations_{u_}, v_rotations_{v_};
};

// Decomposes matrices of one size, each by the quickest method for that size.
template <class Iteration>
class SpectralSolver {
 public:
  SpectralSolver(int64_t m, int64_t n, int64_t u_columns, int64_t v_columns)
      : spectrum_{Rows(n, m), Rows(u_columns, m), Rows(v_columns, n), TwoDiagonals(n)},
        order_(static_cast<std::size_t>(n)) {}

  // Returns false on failure.
  template <class T>
  bool solve(const MatrixView<T>& a, const MatrixView<T>& values) {
    const MatrixView<double> matrix = spectrum_.columns.transposed();
    const MatrixView<double> u = spectrum_.u.transposed();
    const MatrixView<double> v = spectrum_.v.transposed();
    double* const d = &spectrum_.band.d(0);
    const double unit = load(a);
    if (std::isnan(unit)) return false;
    if (a.rows == a.columns && a.rows <= scalar::tiny_spectrum_side) {
      if (!scalar::diagonalise(matrix, is_symmetric, d, u, v)) return false;
    } else if (!lapack::suits(matrix, large_spectrum_side)) {
      if (!iterate()) return false;
    } else if (!lapack::diagonalise(matrix, is_symmetric, d, u, v)) {
      load(a);  // On rare matrices, divide and conquer does not converge.
      if (!iterate()) return false;
    }
    scalar::choose_signs(is_symmetric, d, u, v);
    std::iota(order_.begin(), order_.end(), 0);
    std::ranges::sort(order_, {}, [d](int64_t i) { return std::pair(is_symmetric ? d[i] : -d[i], i); });
    values.assign([&](int64_t, int64_t j) { return unit * d[sorted(j)]; });
    return true;
  }

  template <class T>
  void write_vectors(std::size_t which, const MatrixView<T>& out) const {
    const Rows& vectors = which == 0 && !is_symmetric ? spectrum_.u : spectrum_.v;
    assign_in_parallel(out, [&](int64_t i, int64_t j) { return vectors[sorted(j)][i]; });
  }

 private:
  static constexpr bool is_symmetric = Iteration::is_symmetric;

  // Returns the unit.
  template <class T>
  double load(const MatrixView<T>& a) const {
    const Rows& columns = spectrum_.columns;
    assign_in_parallel(columns,
                       [&](int64_t j, int64_t i) { return is_symmetric ? symmetric_element(a, i, j) : a(i, j); });
    const double unit = scalar::unit_for(columns.largest());
    if (unit != 1) columns.assign([&](int64_t j, int64_t i) { return columns(j, i) / unit; });
    return unit;
  }

  bool iterate() {
    if (!iteration_) iteration_.emplace(spectrum_);
    return iteration_->run();
  }

  int64_t sorted(int64_t rank) const {
    return rank < std::ssize(order_) ? order_[static_cast<std::size_t>(rank)] : rank;
  }

  Spectrum spectrum_;
  std::vector<int64_t> order_;
  std::optional<Iteration> iteration_;
};

// Fills the results, which are the values and then any matrices of vectors.
template <class Iteration>
TensorList decompose(const Tensor& a, TensorList results) {
  const int64_t u_columns = results.size() > 2 ? columns_of(results[1].shape()) : 0;
  const int64_t v_columns = results.size() > 1 ? columns_of(a.shape()) : 0;
  if (std::ranges::all_of(results, [](const Tensor& result) { return result.numel() == 0; })) return results;
  with_floating_type(a.dtype(), [&]<class T>() {
    const MatrixBatch<T> as(a);
    const MatrixBatch<T> values(results[0], 1);
    std::vector<MatrixBatch<T>> vectors;
    for (std::size_t k = 1; k < results.size(); ++k) vectors.emplace_back(results[k]);
    as.in_parallel(16 * as.columns(), [&](int64_t first, int64_t last) {
      SpectralSolver<Iteration> solver(as.rows(), as.columns(), u_columns, v_columns);
      for (int64_t i = first; i < last; ++i) {
        const bool solved = solver.solve(as[i], values[i]);
        if (!solved) values[i].fill(not_a_number<T>);
        for (std::size_t k = 0; k < vectors.size(); ++k) {
          if (solved) solver.write_vectors(k, vectors[k][i]);
          else vectors[k][i].fill(not_a_number<T>);
        }
      }
    });
  });
  return results;
}

}  // namespace

TensorList kernel(const Eigh& op, const Tensor& a) { return decompose<EighIteration>(a, empty_results(op, a)); }

TensorList kernel(const Svd& op, const Tensor& a) { return decompose<SvdIteration>(a, empty_results(op, a)); }

}  // namespace lamina::detail::host
