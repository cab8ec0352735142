#pragma once

#include "transforms/solvers/ode_stepper.hpp"

namespace lamina::detail {

// The state at each of the float64 times, as rows, or an error. Its derivatives are those of the steps that it took,
// with their sizes held fixed, and are accurate if `derivatives` covers them.
Tensor integrate_ode(const OdeProblem& problem, const Tensor& y0, const Tensor& times, const TensorList& captures,
                     const OdeDerivatives& derivatives);

}  // namespace lamina::detail
