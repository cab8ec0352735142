#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "lamina/real.hpp"

// Eigen's pivoting factorisations on Reals, with the same pivots and layouts. They pivot by selects, and so never fork.
namespace lamina::detail {

// A row-major matrix.
struct RealGrid {
  Real& operator()(std::ptrdiff_t i, std::ptrdiff_t j) { return elements[i * cols + j]; }
  const Real& operator()(std::ptrdiff_t i, std::ptrdiff_t j) const { return elements[i * cols + j]; }

  std::ptrdiff_t rows = 0, cols = 0;
  std::vector<Real> elements{};
};

// I - tau v vᵀ, with v = (1, essential), takes a vector to (beta, 0, ...).
struct Reflection {
  std::vector<Real> essential;
  Real tau, beta;
};

// It is smooth where there is nothing to eliminate. If all of x is 0 it is the identity, with unknown slope.
Reflection reflection_of(std::span<const Real> x);

enum class Pivoting : std::uint8_t { RowLu, FullLu, Ldlt, ColumnQr, FullQr, CompleteOrthogonal };

struct PivotedFactors {
  PivotedFactors() = default;
  // Ldlt reads and writes the lower triangle.
  PivotedFactors(Pivoting its_kind, RealGrid matrix);

  // Of a x = b or aᵀ x = b. It is smooth while the rank stays the same.
  RealGrid solution(RealGrid b, bool transposed) const;
  // Whole numbers.
  Real rank() const;
  Real nonzero_pivots() const;
  Real threshold() const;
  Real max_pivot() const;
  // The factors, with an unknown slope from the first step on that left variables uneliminated.
  RealGrid marked() const;
  // The square Q of a QR.
  RealGrid orthogonal_factor() const;
  // Of Ldlt: adds weight w wᵀ.
  void update(RealGrid w, const Real& weight);

  Pivoting kind{};
  RealGrid factors;
  // Step k exchanged row or column k with this one.
  std::vector<Real> row_swaps, column_swaps;
  std::vector<Real> taus;       // Of the reflections.
  std::vector<Bool> has_pivot;  // For each step.
  Bool has_failed;
  std::optional<Real> chosen_threshold;
};

// A whole number below `end`, as C++ needs it. That forks once for each value, unless it is known.
std::ptrdiff_t decided_number(const Real& number, std::ptrdiff_t first, std::ptrdiff_t end);

}  // namespace lamina::detail
