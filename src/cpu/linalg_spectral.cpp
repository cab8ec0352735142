// Eigh and Svd: reflections reduce a matrix to two diagonals, and the implicitly shifted QR iteration clears the
// second. Eigen's solvers apply each rotation to whole vectors at once and allocate, which is slow both large and
// small.

#include <numbers>
#include <numeric>
#include <optional>

#include "src/core/dtypes.hpp"
#include "src/cpu/linalg_orthogonal.hpp"

namespace lamina::detail::host {
namespace {

using std::int64_t;

constexpr double epsilon = std::numeric_limits<double>::epsilon();

// Scales by a power of two, so that no square overflows, and returns the factor that undoes it. There is none for a
// matrix that is not finite.
std::optional<double> normalise(const Rows& matrix) {
  const double largest = matrix.largest();
  if (std::isinf(largest)) return std::nullopt;
  if (largest == 0 || (largest > 1e-10 && largest < 1e10)) return 1.0;
  const double unit = std::ldexp(1.0, std::ilogb(largest));
  matrix.assign([&](int64_t i, int64_t j) { return matrix(i, j) / unit; });
  return unit;
}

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
  explicit TwoDiagonals(int64_t n) : storage_(2, n), order_(static_cast<std::size_t>(n)) {}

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

  // Orders the positions by key(d), and equal ones as they are.
  template <class Key>
  void sort_by(const Key& key) {
    std::iota(order_.begin(), order_.end(), 0);
    std::ranges::sort(order_, {}, [&](int64_t i) { return std::pair(key(d(i)), i); });
  }
  int64_t sorted(int64_t rank) const { return rank < storage_.columns ? order_[static_cast<std::size_t>(rank)] : rank; }

 private:
  bool is_negligible(int64_t i) const {
    return std::abs(e(i)) <= epsilon * (std::abs(d(i)) + std::abs(d(i + 1))) + 1e-100;
  }

  Rows storage_;
  std::vector<int64_t> order_;
};

// A vector's free sign is fixed by its product with these weights. Being transcendental, they are orthogonal to no
// vector that a symmetry makes special, so the result is continuous there.
bool points_backwards(const Rows& vectors, int64_t i) {
  double product = 0;
  for (int64_t j = 0; j < vectors.columns; ++j) product += vectors(i, j) / (static_cast<double>(j) + std::numbers::pi);
  return product < 0;
}

void negate(const Rows& vectors, int64_t i) {
  for (int64_t j = 0; j < vectors.columns; ++j) vectors(i, j) = 0 - vectors(i, j);
}

class EighSolver {
 public:
  EighSolver(int64_t n, bool vectors)
      : n_(n), matrix_(n, n), vectors_(vectors ? n : 0, n), update_(1, n), reflections_(n - 1, n, 1), band_(n) {}

  // Returns false on failure.
  template <class T>
  bool solve(const MatrixView<T>& a, const MatrixView<T>& values) {
    matrix_.assign([&](int64_t i, int64_t j) { return symmetric_element(a, i, j); });
    const std::optional<double> unit = normalise(matrix_);
    if (!unit || !diagonalise()) return false;
    values.assign([&](int64_t, int64_t j) { return *unit * band_.d(band_.sorted(j)); });
    return true;
  }

  template <class T>
  void write_vectors(std::size_t /*which*/, const MatrixView<T>& out) const {
    out.assign([&](int64_t i, int64_t j) { return vectors_(band_.sorted(j), i); });
  }

 private:
  bool diagonalise() {
    tridiagonalise();
    if (vectors_.rows > 0) reflections_.write_product(vectors_);
    const bool converged = band_.clear_second_diagonal([&](int64_t first, int64_t last) { step(first, last); });
    rotations_.flush();
    if (!converged) return false;
    for (int64_t i = 0; i < vectors_.rows; ++i)
      if (points_backwards(vectors_, i)) negate(vectors_, i);
    band_.sort_by(std::identity());
    return true;
  }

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
  Rows matrix_, vectors_, update_;
  Reflections reflections_;
  TwoDiagonals band_;
  RotationQueue rotations_{vectors_};
};

class SvdSolver {
 public:
  SvdSolver(int64_t m, int64_t n, int64_t u_columns)
      : n_(n),
        columns_(n, m),
        u_(u_columns, m),
        v_(u_columns > 0 ? n : 0, n),
        update_(1, m),
        left_(n, m, 0),
        right_(std::max<int64_t>(n - 1, 0), n, 1),
        band_(n) {}

  // Returns false on failure.
  template <class T>
  bool solve(const MatrixView<T>& a, const MatrixView<T>& values) {
    columns_.assign(a.transposed());
    const std::optional<double> unit = normalise(columns_);
    if (!unit || !diagonalise()) return false;
    values.assign([&](int64_t, int64_t j) { return *unit * std::abs(band_.d(band_.sorted(j))); });
    return true;
  }

  template <class T>
  void write_vectors(std::size_t which, const MatrixView<T>& out) const {
    const Rows& vectors = which == 0 ? u_ : v_;
    out.assign([&](int64_t i, int64_t j) { return vectors(band_.sorted(j), i); });
  }

 private:
  bool diagonalise() {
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
    if (!converged) return false;
    for (int64_t i = 0; i < u_.rows; ++i) {
      const bool flip = points_backwards(i < n_ ? v_ : u_, i);
      if (flip && i < n_) negate(v_, i);
      if (flip != (i < n_ && band_.d(i) < 0)) negate(u_, i);
    }
    band_.sort_by([](double value) { return -std::abs(value); });
    return true;
  }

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
  Rows columns_, u_, v_, update_;
  Reflections left_, right_;
  TwoDiagonals band_;
  RotationQueue u_rotations_{u_}, v_rotations_{v_};
};

// Fills the results, which are the values and then any matrices of vectors, with solvers made from `sizes`.
template <class Solver, class... Sizes>
TensorList decompose(const Tensor& a, TensorList results, Sizes... sizes) {
  if (std::ranges::all_of(results, [](const Tensor& result) { return result.numel() == 0; })) return results;
  with_floating_type(a.dtype(), [&]<class T>() {
    const MatrixBatch<T> as(a);
    const MatrixBatch<T> values(results[0], 1);
    std::vector<MatrixBatch<T>> vectors;
    for (std::size_t k = 1; k < results.size(); ++k) vectors.emplace_back(results[k]);
    as.in_parallel(16 * as.columns(), [&](int64_t first, int64_t last) {
      Solver solver(sizes...);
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

TensorList kernel(const Eigh& op, const Tensor& a) {
  return decompose<EighSolver>(a, empty_results(op, a), rows_of(a.shape()), op.vectors);
}

TensorList kernel(const Svd& op, const Tensor& a) {
  const TensorList results = empty_results(op, a);
  const int64_t u_columns = op.vectors == SingularVectors::None ? 0 : columns_of(results[1].shape());
  return decompose<SvdSolver>(a, results, rows_of(a.shape()), columns_of(a.shape()), u_columns);
}

}  // namespace lamina::detail::host
