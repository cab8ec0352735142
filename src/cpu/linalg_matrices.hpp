#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>

#include "src/core/dense.hpp"
#include "src/core/rounding.hpp"
#include "src/cpu/kernels.hpp"
#include "src/cpu/parallel.hpp"
#include "src/cpu/simd/linalg.hpp"
#include "src/scalar/matrix.hpp"

// What the linear algebra kernels share: the loop over a batch, and scratch matrices.
namespace lamina::detail::host {

template <class T>
inline constexpr T not_a_number = std::numeric_limits<T>::quiet_NaN();

using scalar::MatrixView;

// The matrices of a concrete tensor, in row-major order. With a core rank of 1 its last axis gives single rows.
template <class T>
class MatrixBatch {
 public:
  explicit MatrixBatch(const Tensor& tensor, std::size_t core_rank = 2)
      : axes_(merged_axes(dense(tensor), tensor.shape().size() - core_rank)) {
    const Dense& stored = dense(tensor);
    const Shape& shape = tensor.shape();
    const std::size_t batch_rank = shape.size() - core_rank;
    first_ = {stored.elements<T>(), core_rank == 2 ? shape[batch_rank] : 1, shape.back(), stored.strides[batch_rank],
              stored.strides.back()};
    for (std::size_t axis = 0; axis < batch_rank; ++axis) count_ *= shape[axis];
  }

  std::int64_t count() const { return count_; }
  std::int64_t rows() const { return first_.rows; }
  std::int64_t columns() const { return first_.columns; }

  MatrixView<T> operator[](std::int64_t index) const {
    MatrixView<T> matrix = first_;
    if (axes_.empty()) return matrix;
    for (std::size_t axis = 0; axis + 1 < axes_.size(); index /= axes_[axis++].size)
      matrix.data += index % axes_[axis].size * axes_[axis].stride;
    matrix.data += index * axes_.back().stride;
    return matrix;
  }

  // Calls body(first, last) on ranges of the batch, for work of about `depth` operations on each element.
  void in_parallel(std::int64_t depth, RangeBody body) const {
    const std::int64_t elements = std::min(rows() * columns(), parallel_threshold);
    parallel_for(count_, 1 + elements * std::min(depth, parallel_threshold), body);
  }

 private:
  MatrixView<T> first_{};
  SmallVector<StridedAxis, 3> axes_;  // Innermost first.
  std::int64_t count_ = 1;
};

// The step between lines of this length. It is an odd number of sweep steps, which spreads the elements at one position
// over all the sets of the cache.
inline std::int64_t padded_step(std::int64_t length) { return (ceil_div(length, sweep_step) | 1) * sweep_step; }

// An uninitialised column-major matrix in pooled memory.
template <class T>
class ScratchMatrix : public MatrixView<T> {
 public:
  ScratchMatrix(std::int64_t row_count, std::int64_t column_count)
      : MatrixView<T>{nullptr, row_count, column_count, 1, padded_step(row_count)},
        storage_(Dense::empty({column_count, this->column_step}, dtype_of<T>)) {
    this->data = dense(storage_).template elements<T>();
  }

 private:
  Tensor storage_;
};

// MatrixView::assign, on threads if the matrix is large.
template <class T, class Value>
void assign_in_parallel(const MatrixView<T>& x, const Value& value) {
  parallel_for(x.rows, x.columns, [&](std::int64_t first, std::int64_t last) {
    x.row_range(first, last).assign([&](std::int64_t i, std::int64_t j) { return value(first + i, j); });
  });
}

template <class P>
TensorList empty_results(const P& op, const Tensor& a) {
  TensorList results;
  for (const TensorType& type : result_type(op, type_of(a))) results.push_back(Dense::empty(type));
  return results;
}

}  // namespace lamina::detail::host
