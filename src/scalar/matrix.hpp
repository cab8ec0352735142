#pragma once

#include "src/scalar/scalar.hpp"

// Views of matrices of scalars, and the threads that work on one.
namespace lamina::detail::scalar {

template <class M>
concept Matrix = requires(const M& a) {
  a(0, 0);
  int64_t{a.rows};
  int64_t{a.columns};
};

template <class M>
concept ScalarMatrix = Matrix<M> && requires(const M& a) {
  { -a(0, 0) } -> Selectable;
};

// A size that is known, so that loops over it unroll and their numbers stay in registers.
template <int64_t n>
struct FixedSize {
  constexpr operator int64_t() const { return n; }
};

constexpr int64_t lesser(int64_t a, int64_t b) { return a < b ? a : b; }

// The `size` threads that share a matrix, as this one, number `rank`, sees them. All take the same branches. Each
// element is computed by one thread, so no result depends on their number.
template <class T>
concept Team = requires(const T& team) {
  int64_t{team.rank};
  int64_t{team.size};
  team.wait();        // A barrier.
  team.largest(0.0);  // Of the values that all the threads give.
};

struct Alone {
  void wait() const {}
  template <class S>
  S largest(S value) const {
    return value;
  }

  FixedSize<0> rank;
  FixedSize<1> size;
};

// It has no gaps.
template <class T, class Rows = int64_t, class Columns = Rows>
struct RowMajor {
  T* data;
  Rows rows{};
  Columns columns{};

  T& operator()(int64_t i, int64_t j) const { return data[i * columns + j]; }
};

template <class T>
struct MatrixView {
  T* data;
  int64_t rows, columns, row_step, column_step;

  T& operator()(int64_t i, int64_t j) const { return data[i * row_step + j * column_step]; }
  MatrixView transposed() const { return {data, columns, rows, column_step, row_step}; }
  // These three need a matrix that is not empty.
  MatrixView row_range(int64_t first, int64_t last) const {
    return {&(*this)(first, 0), last - first, columns, row_step, column_step};
  }
  MatrixView upside_down() const { return {&(*this)(rows - 1, 0), rows, columns, -row_step, column_step}; }
  MatrixView column_range(int64_t first, int64_t last) const {
    return {&(*this)(0, first), rows, last - first, row_step, column_step};
  }

  // Sets element (i, j) to value(i, j). It goes tile by tile, so `value` may read a large matrix in either order.
  template <class Value>
  void assign(const Value& value) const {
    constexpr int64_t tile = 8;
    if (rows * columns <= tile * tile) return assign_tile(0, rows, 0, columns, value);
    for (int64_t i = 0; i < rows; i += tile)
      for (int64_t j = 0; j < columns; j += tile)
        assign_tile(i, lesser(i + tile, rows), j, lesser(j + tile, columns), value);
  }
  void fill(T value) const {
    assign([value](int64_t, int64_t) { return value; });
  }

 private:
  template <class Value>
  void assign_tile(int64_t top, int64_t bottom, int64_t left, int64_t right, const Value& value) const {
    for (int64_t i = top; i < bottom; ++i)
      for (int64_t j = left; j < right; ++j) (*this)(i, j) = static_cast<T>(value(i, j));
  }
};

template <Matrix M, class Visit>
void for_each_element(const M& a, const Visit& visit) {
  for (int64_t i = 0; i < a.rows; ++i)
    for (int64_t j = 0; j < a.columns; ++j) visit(a(i, j));
}

// Element (i, j) of (a + a^T) / 2, exact where a is symmetric.
template <ScalarMatrix M>
auto symmetric_element(const M& a, int64_t i, int64_t j) {
  if (i == j) return a(i, i);
  const auto half = constant_like(0.5, a(i, j));
  return select(a(i, j) == a(j, i), a(i, j), a(i, j) * half + a(j, i) * half);
}

}  // namespace lamina::detail::scalar
