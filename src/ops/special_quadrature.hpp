#pragma once

#include "lamina/tensor.hpp"

// The tail of a gamma or beta density, as a function of the distance in log x, is smooth and falls at least
// exponentially. One fixed rule integrates it for any parameters. So there is no loop, and differentiating the sum
// differentiates under the integral, to any order.
namespace lamina::detail {

inline constexpr int tail_node_count = 32;
// A tail is cut off where its logarithm has fallen by this much.
inline constexpr double tail_depth = 38;

// For a vector of n integrals.
class TailQuadrature {
 public:
  // From 0 to these float64 ends, which are taken as constants and may be negative.
  explicit TailQuadrature(const Tensor& ends);

  const Tensor& points() const { return points_; }  // [nodes, n]
  // Of the values at the points. A positive function has a positive integral, whichever way it goes.
  Tensor integral(const Tensor& values) const;

 private:
  Tensor lengths_, points_;
};

// The s at which slope s + curvature s^2 / (2 + s) reaches tail_depth.
Tensor lower_tail_length(const Tensor& slope, const Tensor& curvature);

}  // namespace lamina::detail
