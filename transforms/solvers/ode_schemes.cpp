#include "transforms/solvers/ode_schemes.hpp"

#include <array>

#include "lamina/ops/elementwise.hpp"
#include "src/core/lists.hpp"
#include "src/ops/linalg.hpp"
#include "transforms/jvp.hpp"

namespace lamina::detail {
namespace {

// Of the earlier stages.
using StageWeights = std::array<double, 7>;

struct ExplicitStage {
  double node;
  StageWeights weights;
};

// Dormand and Prince (1980), after the first stage. The last is at the new y, and so is the next step's first.
constexpr std::array<ExplicitStage, 6> dormand_prince{{
    {1.0 / 5, {1.0 / 5}},
    {3.0 / 10, {3.0 / 40, 9.0 / 40}},
    {4.0 / 5, {44.0 / 45, -56.0 / 15, 32.0 / 9}},
    {8.0 / 9, {19372.0 / 6561, -25360.0 / 2187, 64448.0 / 6561, -212.0 / 729}},
    {1, {9017.0 / 3168, -355.0 / 33, 46732.0 / 5247, 49.0 / 176, -5103.0 / 18656}},
    {1, {35.0 / 384, 0, 500.0 / 1113, 125.0 / 192, -2187.0 / 6784, 11.0 / 84}},
}};
constexpr StageWeights dormand_prince_error{71.0 / 57600,      0,          -71.0 / 16695, 71.0 / 1920,
                                            -17253.0 / 339200, 22.0 / 525, -1.0 / 40};

// (I - γ h J) k = γ (h f(t + node h, y + weights · ks) + couplings · ks + drift h² ∂f/∂t)
struct RosenbrockStage {
  double node, drift;
  StageWeights weights, couplings;
};

// Rodas5P of Steinebach (2023), after the first stage, whose drift is γ. It is L-stable, and the last k is the error.
constexpr double rodas_gamma = 0.21193756319429014;
constexpr std::array<RosenbrockStage, 7> rodas{{
    {0.6358126895828704, -0.42387512638858027, {3}, {-14.155112264123755}},
    {0.4095798393397535,
     -0.3384627126235924,
     {2.849394379747939, 0.45842242204463923},
     {-17.97296035885952, -2.859693295451294}},
    {0.9769306725060716,
     1.8046452872882734,
     {-6.954028509809101, 2.489845061869568, -10.358996098473584},
     {147.12150275711716, -1.41221402718213, 71.68940251302358}},
    {0.4288403609558664,
     2.325825639765069,
     {2.8029986275628964, 0.5072464736228206, -0.3988312541770524, -0.04721187230404641},
     {165.43517024871676, -0.4592823456491126, 42.90938336958603, -5.961986721573306}},
    {1,
     0,
     {-7.502846399306121, 2.561846144803919, -11.627539656261098, -0.18268767659942256, 0.030198172008377946},
     {24.854864614690072, -3.0009227002832186, 47.4931110020768, 5.5814197821558125, -0.6610691825249471}},
    {1,
     0,
     {-7.502846399306121, 2.561846144803919, -11.627539656261098, -0.18268767659942256, 0.030198172008377946, 1},
     {30.91273214028599, -3.1208243349937974, 77.79954646070892, 34.28646028294783, -19.097331116725623,
      -28.087943162872662}},
    {1,
     0,
     {-7.502846399306121, 2.561846144803919, -11.627539656261098, -0.18268767659942256, 0.030198172008377946, 1, 1},
     {37.80277123390563, -3.2571969029072276, 112.26918849496327, 66.9347231244047, -40.06618937091002,
      -54.66780262877968, -9.48861652309627}},
}};

Tensor weighted_stages(const StageWeights& weights, const TensorList& stages) {
  Tensor total = weights[0] * stages[0];
  for (std::size_t i = 1; i < stages.size(); ++i)
    if (weights[i] != 0) total = total + weights[i] * stages[i];
  return total;
}

Tensor time_at(double node, const OdeStep& step) { return node == 1 ? step.end : step.t + node * step.h; }

TensorList start_with_slope(OdeRate f, const Tensor& t, const Tensor& y) { return {y, f(t, y)}; }

TensorList attempt_dormand_prince(OdeRate f, const OdeStep& step, const TensorList& state) {
  const Tensor h = convert(step.h, state[0].dtype());
  TensorList slopes{state[1]};
  Tensor y;
  for (const ExplicitStage& stage : dormand_prince) {
    y = state[0] + h * weighted_stages(stage.weights, slopes);
    slopes.push_back(f(time_at(stage.node, step), y));
  }
  return {y, slopes.back(), h * weighted_stages(dormand_prince_error, slopes)};
}

TensorList start_alone(OdeRate /*f*/, const Tensor& /*t*/, const Tensor& y) { return {y}; }

// An infinite slope, as of sqrt at 0, would spoil a step of any size. Without it the step has a lower order, which its
// error estimate shows.
TensorList attempt_rodas(OdeRate f, const OdeStep& step, const TensorList& state) {
  const Tensor& start = state[0];
  const Tensor h = convert(step.h, start.dtype());
  const auto by_state = [&](const TensorList& y) { return FlatResult{{f(step.t, y[0])}}; };
  const auto by_time = [&](const TensorList& t) { return FlatResult{{f(t[0], start)}}; };
  const Tensor jacobian = finite_or_zero(flat_jacfwd("odeint", by_state, {start}, {}).blocks[0]);
  const ValuesAndTangents first = flat_jvp("odeint", by_time, {step.t}, {filled_like(step.t, 1)});
  const Tensor drift = h * (h * finite_or_zero(first.tangents[0]));

  const Factored matrix = Factored::of(identity_like(jacobian) - rodas_gamma * h * jacobian);
  const auto solve = [&](const Tensor& b) { return reshape_to(matrix.solve(as_column(rodas_gamma * b)), b.shape()); };
  TensorList ks{solve(h * first.result.values[0] + rodas_gamma * drift)};
  Tensor y;
  for (const RosenbrockStage& stage : rodas) {
    y = start + weighted_stages(stage.weights, ks);
    const Tensor b = h * f(time_at(stage.node, step), y) + weighted_stages(stage.couplings, ks);
    ks.push_back(solve(stage.drift == 0 ? b : b + stage.drift * drift));
  }
  return {y + ks.back(), ks.back()};
}

}  // namespace

Tensor finite_or_zero(const Tensor& x) { return where(isfinite(x), x, 0); }

OdeScheme scheme_of(OdeMethod method) {
  if (method == OdeMethod::Implicit) return {start_alone, attempt_rodas, 5};
  return {start_with_slope, attempt_dormand_prince, 5};
}

// Richardson extrapolation of Euler's method in 1, 2, ... `order` parts, which is a method of that order.
Tensor infinitesimal_step(OdeRate f, const Tensor& t, const Tensor& y, const Tensor& h, int order) {
  Tensor result = y;
  for (int parts = 1; parts <= order; ++parts) {
    double weight = 1;
    for (int other = 1; other <= order; ++other)
      if (other != parts) weight *= static_cast<double>(parts) / (parts - other);
    const Tensor part = h / parts;
    const Tensor length = convert(part, y.dtype());
    Tensor change = length * f(t, y);
    for (int taken = 1; taken < parts; ++taken) change = change + length * f(t + taken * part, y + change);
    result = result + weight * change;
  }
  return result;
}

}  // namespace lamina::detail
