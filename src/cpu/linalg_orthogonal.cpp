#include "src/cpu/linalg_orthogonal.hpp"

#include <array>
#include <optional>

#include "src/core/dtypes.hpp"
#include "src/core/memory.hpp"
#include "src/core/rounding.hpp"
#include "src/cpu/linalg_lapack.hpp"
#include "src/scalar/orthogonal.hpp"

namespace lamina::detail::host {
namespace {

using std::int64_t;

// Where LAPACK takes over, as measured.
constexpr int64_t large_qr_side = 288;

// Reflections are applied a panel at a time to a group of rows, so that both stay in the cache.
constexpr int64_t panel_size = 32;
constexpr int64_t group_size = 4;

// Calls body(first, last) on threads, for groups that cover the rows from `first_row` on.
template <class Body>
void for_each_group(const Rows& rows, int64_t first_row, const Body& body) {
  parallel_for(ceil_div(rows.rows - first_row, group_size), rows.columns * std::min(rows.rows, panel_size) / 2,
               [&](int64_t first, int64_t last) {
                 for (int64_t row = first_row + first * group_size; first < last; ++first, row += group_size)
                   body(row, std::min(row + group_size, rows.rows));
               });
}

// Householder QR, with the signs that make the diagonal of r non-negative.
class QrSolver {
 public:
  QrSolver(int64_t m, int64_t n, int64_t q_columns)
      : steps_(std::min(m, n)), columns_(n, m), q_(q_columns, m), signs_(1, q_columns) {}

  template <class T>
  void solve(const MatrixView<T>& a, const MatrixView<T>& q, const MatrixView<T>& r) {
    assign_in_parallel(columns_, a.transposed());
    if (std::isinf(columns_.largest())) {
      q.fill(not_a_number<T>);
      return r.fill(not_a_number<T>);
    }
    factor();
    for (int64_t k = 0; k < q.columns; ++k) signs_(0, k) = k < steps_ && columns_(k, k) < 0 ? -1 : 1;
    const auto with_sign = [&](int64_t k, double x) { return signs_[0][k] * x + 0.0; };  // The sum turns -0 into 0.
    assign_in_parallel(q, [&](int64_t i, int64_t j) { return with_sign(j, q_[j][i]); });
    assign_in_parallel(r, [&](int64_t i, int64_t j) { return i > j ? 0 : with_sign(i, columns_[j][i]); });
  }

 private:
  // Leaves r in the upper triangle.
  void factor() {
    const MatrixView<double> a = columns_.transposed();
    if (std::array<double, scalar::tiny_qr_side> weights{}; std::max(a.rows, a.columns) <= scalar::tiny_qr_side)
      return scalar::factor_householder(a, weights.data(), q_.transposed());
    if (lapack::suits(a, large_qr_side)) return lapack::factor_householder(a, q_.transposed());

    if (!reflections_) reflections_.emplace(steps_, a.rows, 0);
    for (int64_t start = 0; start < steps_; start += panel_size) {
      const int64_t end = std::min(start + panel_size, steps_);
      for (int64_t j = start; j < end; ++j) {
        columns_(j, j) = reflections_->choose(j, columns_[j]);
        reflections_->apply(j, columns_, j + 1, end);
      }
      for_each_group(columns_, end, [&](int64_t first, int64_t last) {
        for (int64_t j = start; j < end; ++j) reflections_->apply(j, columns_, first, last);
      });
    }
    reflections_->write_product(q_);
  }

  int64_t steps_;
  Rows columns_, q_, signs_;
  std::optional<Reflections> reflections_;
};

// With its padding it may have more elements than a tensor can, which is a lack of memory and no fault of the caller's.
Tensor scratch_matrix(int64_t rows, int64_t columns) {
  require_tensors_within_machine(rows, {{columns}, float64, cpu});
  return Dense::empty({rows, columns}, float64);
}

}  // namespace

const RowSweeps& sweeps() {
  static const RowSweeps& best = *for_best_isa([]<Isa isa>() { return &row_sweeps<isa>(); });
  return best;
}

Rows::Rows(int64_t count, int64_t length)
    : MatrixView<double>{nullptr, count, length, padded_step(length), 1},
      width_(round_up(length, sweep_step)),
      storage_(scratch_matrix(count + 1, row_step)) {
  data = dense(storage_).elements<double>();
  clear();
}

double Rows::largest() const {
  double size = 0;
  double zero_if_finite = 0;
  for (int64_t i = 0; i < rows; ++i) {
    const double* const row = (*this)[i];
#pragma omp simd reduction(max : size) reduction(+ : zero_if_finite)
    for (int64_t j = 0; j < columns; ++j) {
      size = std::max(size, std::abs(row[j]));
      zero_if_finite += 0 * row[j];
    }
  }
  return zero_if_finite == 0 ? size : std::numeric_limits<double>::infinity();
}

Reflections::Reflections(int64_t count, int64_t length, int64_t offset)
    : directions_(count, length), weights_(static_cast<std::size_t>(count)), offset_(offset) {}

double Reflections::choose(int64_t j, const double* x, int64_t x_step) {
  const int64_t start = j + offset_;
  const int64_t length = directions_.columns - start;
  double* const v = directions_[j] + start;
  double& weight = weights_[static_cast<std::size_t>(j)];

  double head = x[start * x_step];
  double largest = 0;
  for (int64_t i = 1; i < length; ++i) largest = std::max(largest, std::abs(v[i] = x[(start + i) * x_step]));
  v[0] = 1;
  weight = 0;
  if (largest == 0) return head;

  largest = std::max(largest, std::abs(head));
  double unit = 1;
  if (largest < 1e-100 || largest > 1e100) {  // The squares would underflow or overflow.
    unit = largest;
    head /= unit;
    for (int64_t i = 1; i < length; ++i) v[i] /= unit;
  }
  double squares = head * head;
  for (int64_t i = 1; i < length; ++i) squares += v[i] * v[i];
  const double image = -std::copysign(std::sqrt(squares), head);
  const double scale = 1 / (head - image);
  for (int64_t i = 1; i < length; ++i) v[i] *= scale;
  weight = (image - head) / image;
  return image * unit;
}

void Reflections::apply(int64_t j, const Rows& rows, int64_t first, int64_t last) const {
  if (weight(j) == 0 || first >= last) return;
  sweeps().reflect(rows.block(first, last, j + offset_), direction(j) + Rows::step_start(j + offset_), weight(j));
}

void Reflections::write_product(const Rows& rows) const {
  rows.clear();
  for (int64_t i = 0; i < rows.rows; ++i) rows(i, i) = 1;
  // Going backwards, H_j meets the rows before j + offset while they are unit vectors, which it leaves alone.
  for (int64_t end = directions_.rows; end > 0; end -= panel_size) {
    const int64_t start = std::max<int64_t>(end - panel_size, 0);
    for_each_group(rows, start, [&](int64_t first, int64_t last) {
      for (int64_t j = std::min(end, last); j-- > start;) apply(j, rows, first, last);
    });
  }
}

Givens Givens::of_tiny(double x, double y) {
  constexpr double scale = 0x1p+700;
  Givens givens(x * scale, y * scale);
  givens.length /= scale;
  return givens;
}

void RotationQueue::flush() {
  constexpr int64_t strip_width = 8 * sweep_step;
  const auto count = static_cast<int64_t>(pending_.size());
  parallel_for(ceil_div(rows_.columns, strip_width), count * sweep_step, [&](int64_t first, int64_t last) {
    for (int64_t strip = first; strip < last; ++strip) {
      RowBlock block = rows_.block(0, rows_.rows, strip * strip_width);
      block.width = std::min(block.width, strip_width);
      sweeps().rotate(block, pending_.data(), count);
    }
  });
  pending_.clear();
}

TensorList kernel(const Qr& op, const Tensor& a) {
  TensorList results = empty_results(op, a);
  if (results[0].numel() == 0) return results;
  with_floating_type(a.dtype(), [&]<class T>() {
    const MatrixBatch<T> as(a);
    const MatrixBatch<T> qs(results[0]);
    const MatrixBatch<T> rs(results[1]);
    as.in_parallel(4 * qs.columns(), [&](int64_t first, int64_t last) {
      QrSolver solver(as.rows(), as.columns(), qs.columns());
      for (int64_t i = first; i < last; ++i) solver.solve(as[i], qs[i], rs[i]);
    });
  });
  return results;
}

}  // namespace lamina::detail::host
