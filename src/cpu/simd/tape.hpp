#pragma once

#include "src/cpu/simd/isa.hpp"
#include "src/primitives/tape_program.hpp"

namespace lamina::detail::host {

// Any op on a few numbers of each operand, through the elementwise kernels.
inline constexpr std::int64_t max_tape_lanes = 8;
void apply_by_kernel(ScalarOp op, double* y, const double* const* operands, std::int64_t count);

// Rows of a row-major array, one for each lane.
struct TapeRows {
  std::int64_t first, step, count;
};

// The sweeps of tape_sweeps.hpp, with one row or with a vector of them. Each array of work is aligned for that.
struct TapeSweeps {
  using Outputs = const std::uint32_t*;
  // Either of `slopes` and `y` may be null.
  using Evaluate = void (*)(const TapeCode& tape, Outputs outputs, std::int64_t count, TapeRows rows, const double* x,
                            double* y, void* values, void* slopes);
  // `work` starts as structural zeros for a pull, and ends so.
  using Sweep = void (*)(const TapeCode& tape, Outputs outputs, std::int64_t count, TapeRows rows, const void* slopes,
                         const bool* live, const double* v, double* result, void* work);

  Evaluate evaluate;
  Sweep push, pull;
};

struct TapeKernels {
  std::int64_t lanes;
  // The lanes hold nothing, the directions at one point, or different points.
  TapeSweeps single, directions, points;
  // For three operands, whatever the op's arity.
  double (*apply)(ScalarOp op, const double* x);
  double (*slope)(const SlopeFormulas& formulas, ScalarOp op, std::size_t operand, const double* x, double y);
};

template <Isa isa>
const TapeKernels& tape_kernels();

}  // namespace lamina::detail::host
