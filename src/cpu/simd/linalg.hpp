#pragma once

#include <cstdint>

#include "src/cpu/simd/isa.hpp"

namespace lamina::detail::host {

// Unless a sweep says otherwise, it has no remainder loop, and its width is a multiple of this.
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
  // y += a x, where the rows, of any width, hold the first of a symmetric a from the diagonal on, and the rest of a is
  // 0.
  void (*add_symmetric_product)(const RowBlock& rows, const double* x, double* y);
};

template <Isa isa>
const RowSweeps& row_sweeps();

}  // namespace lamina::detail::host
