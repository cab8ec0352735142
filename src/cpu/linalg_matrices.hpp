#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>

#include "src/core/dense.hpp"
#include "src/core/rounding.hpp"
#include "src/cpu/linalg.hpp"
#include "src/cpu/parallel.hpp"
#include "src/cpu/simd/linalg.hpp"

// What the linear algebra kernels share: views of matrices, and the loop over a batch.
namespace lamina::detail::host {

template <class T>
inline constexpr T not_a_number = std::numeric_limits<T>::quiet_NaN();

template <class T>
struct MatrixView {
  T* data;
  std::int64_t rows, columns, row_step, column_step;

  T& operator()(std::int64_t i, std::int64_t j) const { return data[i * row_step + j * column_step]; }
  MatrixView transposed() const { return {data, columns, rows, column_step, row_step}; }
  // These three need a matrix that is not empty.
  MatrixView row_range(std::int64_t first, std::int64_t last) const {
    return {&(*this)(first, 0), last - first, columns, row_step, column_step};
  }
  MatrixView upside_down() const { return {&(*this)(rows - 1, 0), rows, columns, -row_step, column_step}; }
  MatrixView column_range(std::int64_t first, std::int64_t last) const {
    return {&(*this)(0, first), rows, last - first, row_step, column_step};
  }

  // Sets element (i, j) to value(i, j). It goes tile by tile, so `value` may read a large matrix in either order.
  template <class Value>
  void assign(const Value& value) const {
    constexpr std::int64_t tile = 8;
    if (rows * columns <= tile * tile) return assign_tile(0, rows, 0, columns, value);
    for (std::int64_t i = 0; i < rows; i += tile)
      for (std::int64_t j = 0; j < columns; j += tile)
        assign_tile(i, std::min(i + tile, rows), j, std::min(j + tile, columns), value);
  }
  void fill(T value) const {
    assign([value](std::int64_t, std::int64_t) { return value; });
  }

 private:
  template <class Value>
  void assign_tile(std::int64_t top, std::int64_t bottom, std::int64_t left, std::int64_t right,
                   const Value& value) const {
    for (std::int64_t i = top; i < bottom; ++i)
      for (std::int64_t j = left; j < right; ++j) (*this)(i, j) = static_cast<T>(value(i, j));
  }
};

// Element (i, j) of (a + a^T) / 2, exact where a is symmetric.
template <class T>
T symmetric_element(const MatrixView<T>& a, std::int64_t i, std::int64_t j) {
  return a(i, j) == a(j, i) ? a(i, j) : a(i, j) / 2 + a(j, i) / 2;
}

// The matrices of a concrete tensor, in row-major order. With a core rank of 1 its last axis gives single rows.
template <class T>
class MatrixBatch {
 public:
  explicit MatrixBatch(const Tensor& tensor, std::size_t core_rank = 2) {
    const Dense& stored = dense(tensor);
    const Shape& shape = tensor.shape();
    const std::size_t batch_rank = shape.size() - core_rank;
    first_ = {stored.elements<T>(), core_rank == 2 ? shape[batch_rank] : 1, shape.back(), stored.strides[batch_rank],
              stored.strides.back()};
    for (std::size_t axis = batch_rank; axis-- > 0;) {
      count_ *= shape[axis];
      if (shape[axis] == 1 || stored.numel == 0) continue;
      if (!axes_.empty() && stored.strides[axis] == axes_.back().size * axes_.back().step)
        axes_.back().size *= shape[axis];
      else axes_.push_back({shape[axis], stored.strides[axis]});
    }
  }

  std::int64_t count() const { return count_; }
  std::int64_t rows() const { return first_.rows; }
  std::int64_t columns() const { return first_.columns; }

  MatrixView<T> operator[](std::int64_t index) const {
    MatrixView<T> matrix = first_;
    if (axes_.empty()) return matrix;
    for (std::size_t axis = 0; axis + 1 < axes_.size(); index /= axes_[axis++].size)
      matrix.data += index % axes_[axis].size * axes_[axis].step;
    matrix.data += index * axes_.back().step;
    return matrix;
  }

  // Calls body(first, last) on ranges of the batch, for work of about `depth` operations on each element.
  void in_parallel(std::int64_t depth, RangeBody body) const {
    const std::int64_t elements = std::min(rows() * columns(), parallel_threshold);
    parallel_for(count_, 1 + elements * std::min(depth, parallel_threshold), body);
  }

 private:
  struct Axis {
    std::int64_t size, step;
  };

  MatrixView<T> first_{};
  SmallVector<Axis, 3> axes_;  // Innermost first.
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

template <class P>
TensorList empty_results(const P& op, const Tensor& a) {
  TensorList results;
  for (const TensorType& type : result_type(op, type_of(a))) results.push_back(Dense::empty(type));
  return results;
}

}  // namespace lamina::detail::host
