#pragma once

#include "lamina/detail/function_ref.hpp"
#include "lamina/transforms/odeint.hpp"

// Single steps of the methods of odeint. Times are 0-d and float64, and y is a vector.
namespace lamina::detail {

using OdeRate = FunctionRef<Tensor(const Tensor& t, const Tensor& y)>;

// `end` is t + h, but exactly the user's time if the step ends at one, since f may be undefined beyond that.
struct OdeStep {
  Tensor t, h, end;
};

// A scheme's state is y, and then whatever else one step hands to the next.
struct OdeScheme {
  TensorList (*start)(OdeRate f, const Tensor& t, const Tensor& y);
  // The new state, and then an estimate of the error in its y.
  TensorList (*attempt)(OdeRate f, const OdeStep& step, const TensorList& state);
  int error_order;  // That estimate shrinks as this power of h.
};

OdeScheme scheme_of(OdeMethod method);

Tensor finite_or_zero(const Tensor& x);

// y after a step whose size h has the value 0. Its derivatives by h are those of the exact flow, up to `order`.
Tensor infinitesimal_step(OdeRate f, const Tensor& t, const Tensor& y, const Tensor& h, int order);

}  // namespace lamina::detail
