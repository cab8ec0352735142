#pragma once

#include <cstdint>

#include "src/cpu/simd/isa.hpp"

namespace lamina::detail::host {

// Eigen's blocked algorithms. They work in place, on column-major matrices with no gaps, where `a` is n by n.
template <class T>
struct BlockedAlgorithms {
  bool (*cholesky)(T* a, std::int64_t n);                  // In the lower triangle; false if it fails.
  void (*lu)(T* a, std::int64_t n, std::int32_t* order);   // Row i of `a` goes to row order[i] of l u.
  void (*solve_lower)(const T* a, std::int64_t n, T* b, std::int64_t columns);
  void (*add_product)(const T* a, std::int64_t n, const T* b, T* sum, std::int64_t columns);  // sum += a b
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
