#pragma once

#include <Eigen/Core>

#include "lamina/real.hpp"

// Makes Real a scalar type of Eigen's.
namespace Eigen {

template <>
struct NumTraits<lamina::Real> : GenericNumTraits<lamina::Real> {
  // Each operation is a call, so Eigen should neither unroll its loops nor compute anything twice.
  static constexpr int AddCost = 200;
  static constexpr int MulCost = 200;

  static lamina::Real dummy_precision() { return NumTraits<double>::dummy_precision(); }
};

// Matrices of doubles mix with those of Reals.
template <class Operation>
struct ScalarBinaryOpTraits<lamina::Real, double, Operation> {
  using ReturnType = lamina::Real;
};
template <class Operation>
struct ScalarBinaryOpTraits<double, lamina::Real, Operation> {
  using ReturnType = lamina::Real;
};

// Triangular solves ask this, to skip an element that is 0. But a variable that happens to be 0 still has a derivative.
template <>
inline bool numext::not_equal_strict(const lamina::Real& x, const lamina::Real& y) {
  return !lamina::detail::are_equal_constants(x, y);
}

}  // namespace Eigen
