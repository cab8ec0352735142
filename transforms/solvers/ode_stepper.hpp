#pragma once

#include "lamina/fields.hpp"
#include "transforms/solvers/jets.hpp"
#include "transforms/solvers/lifted_function.hpp"
#include "transforms/solvers/ode_schemes.hpp"

namespace lamina::detail {

// dy/dt = rate({t, y}, captures), with options that have been checked.
struct OdeProblem {
  const LiftedFunction& rate;
  OdeMethod method;
  double rtol, atol;
  std::int64_t max_steps;
  double max_step_size;
};

// The derivatives that will be taken of a solve. The default is none.
struct OdeDerivatives {
  int order = 0;
  bool by_y0 = false, by_times = false;
  Flags by_captures{};
};

// Takes steps, and measures their errors.
//
// Steps that suit y need not suit its derivatives: at an equilibrium y has no error at all. So the stepper carries
// probes, the derivatives of the state along one generic curve through all that is differentiated, and their errors
// count too. The real tangents could not serve, since reverse mode has no values for them.
class OdeStepper {
 public:
  struct State {
    std::vector<Tensor> values;               // The scheme's state.
    std::vector<std::vector<Tensor>> probes;  // Its first derivative, its second, and so on.
    LAMINA_FIELDS(values, probes)
  };
  struct Attempt {
    State state;
    Tensor error;  // As a multiple of what a step may have, in float64. It is NaN unless the new y is finite.
  };

  OdeStepper(const OdeProblem& problem, const TensorList& captures, const OdeDerivatives& derivatives);

  int error_order() const { return scheme_.error_order; }
  State start(const Tensor& t, const Tensor& y) const;
  Attempt attempt(const OdeStep& step, const State& state) const;

 private:
  using OfState = FunctionRef<TensorList(OdeRate, const TensorList&)>;

  // The results of g, and then their probes. Only the results have derivatives.
  Jet with_probes(OfState g, const State& state) const;
  Tensor generic_direction(const Tensor& x, std::int64_t seed) const;
  Tensor error_ratios(const Tensor& error, const Tensor& before, const Tensor& after) const;

  const OdeProblem& problem_;
  OdeScheme scheme_;
  TensorList captures_;
  int probe_order_;
  bool probes_y0_;
  Flags is_probed_;        // For each capture.
  TensorList constants_;   // The captures, without their derivatives.
  TensorList directions_;  // Of those that are probed.
};

}  // namespace lamina::detail
