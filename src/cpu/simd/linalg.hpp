#pragma once

#include <cstdint>

#include "src/cpu/simd/isa.hpp"

namespace lamina::detail::host {

// A column-major matrix whose columns start `stride` elements apart.
template <class T>
struct ColumnBlock {
  T* data;
  std::int64_t rows, columns, stride;
};

// Eigen's blocked algorithms. They work in place, and `a` is square.
template <class T>
struct BlockedAlgorithms {
  using Block = const ColumnBlock<T>&;

  bool (*cholesky)(Block a);                         // In the lower triangle; false if it fails.
  void (*lu)(Block a, std::int32_t* order);          // Row i of `a` goes to row order[i] of l u.
  void (*solve_lower)(Block a, Block b);             // b = a^-1 b
  void (*add_product)(Block a, Block b, Block sum);  // sum += a b
};

template <Isa isa, class T>
const BlockedAlgorithms<T>& blocked_algorithms();

// The sweeps below have no remainder loops: every width is a multiple of this.
inline constexpr std::int64_t sweep_step = 8;

struct RowBlock {
  double* data;
  std::int64_t count, width, stride;
};

// Replaces rows x and y, at `first` and `second`, with cos x + sin y and cos y - sin x.
struct Rotation {
  std::int64_t first, second;
  double cos, sin;
};

// The inner loops of the orthogonal factorisations.
struct RowSweeps {
  void (*reflect)(const RowBlock& rows, const double* v, double weight);        // row -= weight (row . v) v
  void (*combine)(const RowBlock& rows, const double* weights, double* total);  // total = sum of weights[i] row i
  // Row i loses x[i] y and, unless z is null, z[i] w.
  void (*subtract_outer)(const RowBlock& rows, const double* x, const double* y, const double* z, const double* w);
  void (*rotate)(const RowBlock& rows, const Rotation* rotations, std::int64_t count);
};

template <Isa isa>
const RowSweeps& row_sweeps();

}  // namespace lamina::detail::host
