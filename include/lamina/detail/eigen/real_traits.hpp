#pragma once

#include <Eigen/Core>
#include <concepts>
#include <type_traits>

#include "lamina/detail/misuse.hpp"
#include "lamina/real.hpp"

// Makes Real a scalar type of Eigen's.
namespace Eigen {

template <>
struct NumTraits<lamina::Real> : GenericNumTraits<lamina::Real> {
  // Each operation is recorded, so Eigen should neither unroll its loops nor compute anything twice.
  static constexpr int AddCost = 200;
  static constexpr int MulCost = 200;

  static lamina::Real dummy_precision() { return NumTraits<double>::dummy_precision(); }

  // Eigen's blueNorm, which drops small elements, is known by its call of this.
  template <class T = void>
  static constexpr int min_exponent() {
    static_assert(lamina::detail::never<T>,
                  "lamina: blueNorm loses derivatives of Real on a sparse matrix or a MatrixBase; use norm(), or "
                  "stableNorm() of a dense one. For min_exponent itself, use std::numeric_limits<Real>");
    return NumTraits<double>::min_exponent();
  }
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

}  // namespace Eigen

namespace lamina::detail::eigen {

template <class Expression>
using ScalarOf = std::remove_const_t<typename Eigen::internal::traits<std::remove_cvref_t<Expression>>::Scalar>;

template <class Expression>
concept OfReals = std::same_as<ScalarOf<Expression>, Real>;

}  // namespace lamina::detail::eigen
