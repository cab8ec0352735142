#pragma once

#include <Eigen/Core>
#include <vector>

#include "lamina/detail/eigen/real_base.hpp"

// The norms that avoid overflow, as a call through a reference to MatrixBase reaches them. Eigen's leave out the zeros
// that come before the first other number, and with them their second derivatives.
namespace lamina::detail::eigen {

// Adds a vector to the norm scale sqrt(squares). Its first call has a scale of 0, and `largest` is ours to keep.
// MatrixBase::stableNorm finds this by argument-dependent lookup, hence its name.
template <class Vector>
void stable_norm_impl_inner_step(const Vector& vector, Real& squares, Real& scale, Real& largest) {
  const std::vector<Real> elements = row_major_elements(vector);
  if (is_constant(scale, 0)) largest = 0;
  for (const Real& x : elements) largest = max(largest, abs(x));
  largest = without_slope(largest);
  const Real previous = scale;
  scale = where((largest > 0) & isfinite(largest), largest, 1);
  if (!is_constant(squares, 0)) squares = squares / scale * previous / scale * previous;
  for (const Real& x : elements) squares += (x / scale) * (x / scale);
}

}  // namespace lamina::detail::eigen

// hypotNorm is a reduction by hypot.
namespace Eigen::internal {

template <class Evaluator>
struct redux_traits<scalar_hypot_op<lamina::Real>, Evaluator> {
  static constexpr int Traversal = InvalidTraversal;
  static constexpr int Unrolling = NoUnrolling;
};

template <class Evaluator>
struct redux_impl<scalar_hypot_op<lamina::Real>, Evaluator, InvalidTraversal, NoUnrolling> {
  template <class Expression>
  static lamina::Real run(const Evaluator& /*evaluator*/, const scalar_hypot_op<lamina::Real>& /*hypot*/,
                          const Expression& expression) {
    return lamina::detail::euclidean_norm(lamina::detail::eigen::row_major_elements(expression));
  }
};

}  // namespace Eigen::internal
