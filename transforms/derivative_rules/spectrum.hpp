#pragma once

#include <cmath>

#include "lamina/ops/elementwise.hpp"
#include "src/core/dtypes.hpp"
#include "src/ops/linalg.hpp"

namespace lamina::detail {

// The eigenvalues or singular values at this point, as constants.
class Spectrum {
 public:
  explicit Spectrum(const Tensor& values)
      : values_(stop_gradient(values)), largest_(as_column(reduce(Combiner::Max, abs(values_), {values.ndim() - 1}))) {}

  const Tensor& values() const { return values_; }
  const Tensor& largest() const { return largest_; }
  // Element (i, j) is value j less value i.
  Tensor gaps() const { return as_row(values_) - as_column(values_); }
  Tensor at_most(double fraction) const { return values_ <= fraction * largest_; }
  Tensor are_equal() const { return abs(gaps()) <= resolution() * as_column(largest_); }

  // The fraction of the largest value that rounding, of the matrix and in its decomposition, can account for.
  double resolution() const {
    return 4 * epsilon_of(values_.dtype()) +
           8 * std::sqrt(static_cast<double>(values_.shape().back())) * epsilon_of(float64);
  }

 private:
  Tensor values_, largest_;
};

}  // namespace lamina::detail
