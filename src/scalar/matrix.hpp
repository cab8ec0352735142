#pragma once

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "src/scalar/scalar.hpp"

// Views of matrices of scalars.
namespace lamina::detail::scalar {

template <class M>
using ElementOf = std::remove_reference_t<std::invoke_result_t<M, std::int64_t, std::int64_t>>;

template <class M>
concept Matrix = requires(const M& a) {
  a(0, 0) = a(0, 0);
  std::int64_t{a.rows};
  std::int64_t{a.columns};
};

template <class M>
concept ScalarMatrix = Matrix<M> && Selectable<ElementOf<M>>;

// A size that is known, so that loops over it unroll and their numbers stay in registers.
template <std::int64_t n>
using FixedSize = std::integral_constant<std::int64_t, n>;

// It has no gaps.
template <class T, class Rows = std::int64_t, class Columns = Rows>
struct RowMajor {
  T* data;
  Rows rows{};
  Columns columns{};

  T& operator()(std::int64_t i, std::int64_t j) const { return data[i * columns + j]; }
};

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
template <ScalarMatrix M>
ElementOf<M> symmetric_element(const M& a, std::int64_t i, std::int64_t j) {
  if (i == j) return a(i, i);
  const auto half = constant_like(0.5, a(i, j));
  return select(a(i, j) == a(j, i), a(i, j), a(i, j) * half + a(j, i) * half);
}

}  // namespace lamina::detail::scalar
