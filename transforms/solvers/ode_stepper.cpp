#include "transforms/solvers/ode_stepper.hpp"

#include <cmath>

#include "lamina/ops/elementwise.hpp"
#include "lamina/ops/random.hpp"
#include "lamina/ops/reduction.hpp"
#include "src/ops/building_blocks.hpp"

namespace lamina::detail {
namespace {

// Each order doubles the work of recording a step. Higher derivatives use the steps that suit these.
constexpr int max_probe_order = 3;
// The errors of the steps add up, so each gets only this share of the tolerance.
constexpr double step_tolerance_share = 1.0 / 40;

TensorList without_derivatives(const TensorList& tensors) {
  return list_of<TensorList>(tensors, [](const Tensor& x) { return stop_gradient(x); });
}

TensorList list_from(const std::vector<Tensor>& tensors) { return {tensors.begin(), tensors.end()}; }

// A probe may be infinite where y is not, and must then hide neither y's error nor that of other elements.
OdeStepper::State state_from(const Jet& jet, std::size_t size) {
  OdeStepper::State state{{jet[0].begin(), jet[0].begin() + size}, {}};
  for (const TensorList& probe : part_of(jet, 1))
    state.probes.push_back(list_of<std::vector<Tensor>>(part_of(probe, 0, size), finite_or_zero));
  return state;
}

}  // namespace

OdeStepper::OdeStepper(const OdeProblem& problem, const TensorList& captures, const OdeDerivatives& derivatives)
    : problem_(problem),
      scheme_(scheme_of(problem.method)),
      captures_(captures),
      probe_order_(std::min(derivatives.order, max_probe_order)),
      probes_y0_(derivatives.by_y0 || derivatives.by_times),
      is_probed_(derivatives.by_captures),
      constants_(without_derivatives(captures)) {
  for (const Tensor& capture : flagged(constants_, is_probed_))
    directions_.push_back(generic_direction(capture, 1 + std::ssize(directions_)));
}

// Fixed random elements, so that no symmetry of f cancels them. Each is at least half of |x|, of 1, and of the size
// below which atol rules, so that the probe is held to rtol even where x is 0.
Tensor OdeStepper::generic_direction(const Tensor& x, std::int64_t seed) const {
  const Tensor draws = random::uniform(random::key(seed, x.device()), x.shape(), x.dtype()) - 0.5;
  return (draws + copysign(0.5, draws)) * maximum(finite_or_zero(abs(x)), std::max(1.0, problem_.atol / problem_.rtol));
}

// Every derivative of a capture is its direction d, as on the curve x + (exp(s) - 1) d.
Jet OdeStepper::with_probes(OfState g, const State& state) const {
  const auto with_captures = [&](const TensorList& values, const TensorList& captures) {
    return g([&](const Tensor& t, const Tensor& y) { return problem_.rate({t, y}, captures); }, values);
  };
  const TensorList values = list_from(state.values);
  if (probe_order_ == 0) return {with_captures(values, captures_)};

  Jet curve{chain(without_derivatives(values), flagged(constants_, is_probed_))};
  for (const std::vector<Tensor>& probe : state.probes) curve.push_back(chain(list_from(probe), directions_));
  const auto on_curve = [&](const TensorList& x) {
    const auto [own, probed] = parts_of(x, values.size());
    return with_captures(own, interleave(is_probed_, probed, flagged(constants_, is_probed_, false)));
  };
  Jet jet = push_jet("odeint", on_curve, curve);
  jet[0] = with_captures(values, captures_);
  return jet;
}

Tensor OdeStepper::error_ratios(const Tensor& error, const Tensor& before, const Tensor& after) const {
  const Tensor size = maximum(abs(before), abs(after));
  return abs(error) / (step_tolerance_share * problem_.atol + step_tolerance_share * problem_.rtol * size);
}

OdeStepper::State OdeStepper::start(const Tensor& t, const Tensor& y) const {
  State given{{y}, {}};
  if (probe_order_ > 0)
    given.probes.assign(probe_order_, {probes_y0_ ? generic_direction(stop_gradient(y), 0) : filled_like(y, 0)});
  const Jet jet = with_probes([&](OdeRate f, const TensorList& x) { return scheme_.start(f, t, x[0]); }, given);
  return state_from(jet, jet[0].size());
}

OdeStepper::Attempt OdeStepper::attempt(const OdeStep& step, const State& state) const {
  const Jet jet = with_probes([&](OdeRate f, const TensorList& x) { return scheme_.attempt(f, step, x); }, state);
  const Tensor y = stop_gradient(jet[0][0]);
  Tensor ratios = error_ratios(stop_gradient(jet[0].back()), stop_gradient(state.values[0]), y);
  for (std::size_t order = 1; order < jet.size(); ++order) {
    const Tensor of_probe = error_ratios(jet[order].back(), state.probes[order - 1][0], jet[order][0]);
    ratios = maximum(ratios, finite_or_zero(of_probe));
  }
  return {state_from(jet, state.values.size()), convert(amax(where(isfinite(y), ratios, NAN)), float64)};
}

}  // namespace lamina::detail
