#pragma once

#include <cmath>
#include <cstdint>
#include <vector>

#include "src/cpu/linalg_matrices.hpp"

// Qr, Eigh and Svd work in float64 whatever the dtype. A tiny matrix goes to src/scalar and a large one to LAPACK.
// These are the reflections and rotations for those between. Vectors are rows, so that every inner loop runs along
// memory.
namespace lamina::detail::host {

const RowSweeps& sweeps();

// A row-major matrix that starts as zeros. Its rows are padded with more zeros to suit the sweeps.
class Rows : public MatrixView<double> {
 public:
  Rows(std::int64_t count, std::int64_t length);

  void clear() const { std::fill_n(data, rows * row_step, 0.0); }
  double* operator[](std::int64_t i) const { return data + i * row_step; }
  // Rows first to last - 1, from the sweep step that holds `column` to the end.
  RowBlock block(std::int64_t first, std::int64_t last, std::int64_t column) const {
    return {(*this)[first] + step_start(column), last - first, width_ - step_start(column), row_step};
  }
  static std::int64_t step_start(std::int64_t column) { return column / sweep_step * sweep_step; }

  // The largest magnitude, or infinity if any element is not finite.
  double largest() const;

 private:
  std::int64_t width_;
  Tensor storage_;
};

// The Householder reflections H_j = I - weight_j v_j v_j^T, where v_j is zero before element j + offset.
class Reflections {
 public:
  Reflections(std::int64_t count, std::int64_t length, std::int64_t offset);

  // Makes H_j take x to a multiple of unit vector j + offset, ignoring the elements before it. Returns the multiple.
  double choose(std::int64_t j, const double* x, std::int64_t x_step = 1);
  const double* direction(std::int64_t j) const { return directions_[j]; }
  double weight(std::int64_t j) const { return weights_[static_cast<std::size_t>(j)]; }

  // Applies H_j to rows first to last - 1.
  void apply(std::int64_t j, const Rows& rows, std::int64_t first, std::int64_t last) const;
  // Sets the rows to the leading columns of H_0 H_1 ...
  void write_product(const Rows& rows) const;

 private:
  Rows directions_;
  std::vector<double> weights_;
  std::int64_t offset_;
};

// The rotation that takes (x, y) to (length, 0).
struct Givens {
  Givens(double x, double y) : length(std::sqrt(x * x + y * y)) {
    if (length > 1e-140) std::tie(cos, sin) = std::pair(x / length, y / length);
    else if (x != 0 || y != 0) *this = of_tiny(x, y);
  }

  double length, cos = 1, sin = 0;

 private:
  static Givens of_tiny(double x, double y);
};

// Saves up rotations of some rows, then applies them to one strip of columns at a time, in the cache and on threads.
class RotationQueue {
 public:
  explicit RotationQueue(const Rows& rows) : rows_(rows) {}

  void push(std::int64_t first, std::int64_t second, const Givens& givens) {
    if (rows_.rows == 0) return;
    pending_.push_back({first, second, givens.cos, givens.sin});
    if (pending_.size() == capacity) flush();
  }
  void flush();

 private:
  static constexpr std::size_t capacity = 8192;

  const Rows& rows_;
  std::vector<Rotation> pending_;
};

}  // namespace lamina::detail::host
