// Swings a pole up on a cart, by direct collocation through Ipopt. The dynamics are written for one instant; lamina
// finds the sparse Jacobian of the defects and the sparse Hessian of the Lagrangian.
#include <IpIpoptApplication.hpp>
#include <iostream>
#include <lamina/ipopt.hpp>
#include <limits>
#include <numbers>

namespace lm = lamina;
using lm::Tensor;

namespace {

constexpr int intervals = 30;
constexpr double duration = 2, dt = duration / intervals;
constexpr double gravity = 9.81, track = 2, max_force = 20;

struct Model {
  Tensor cart_mass, pole_mass, length;
  LAMINA_FIELDS(cart_mass, pole_mass, length)
};

// A knot is the state (position, angle, velocity, angular velocity) and then the force. At angle 0 the pole hangs.
Tensor states_of(const Tensor& knots) { return knots(lm::ellipsis, lm::slice(0, 4)); }
Tensor forces_of(const Tensor& knots) { return knots(lm::ellipsis, lm::slice(4, 5)); }

Tensor rate(const Tensor& state, const Tensor& force, const Model& model) {
  const Tensor s = sin(state[1]);
  const Tensor c = cos(state[1]);
  const Tensor pull = model.pole_mass * s * (model.length * square(state[3]) + gravity * c);
  const Tensor acceleration = (force[0] + pull) / (model.cart_mass + model.pole_mass * square(s));
  return lm::stack({state[2], state[3], acceleration, -(acceleration * c + gravity * s) / model.length});
}

Tensor starts(const Tensor& rows) { return rows[lm::slice(0, -1)]; }
Tensor ends(const Tensor& rows) { return rows[lm::slice(1, lm::none)]; }

// Hermite-Simpson collocation, with a force that is linear between the knots.
Tensor defects(const Tensor& knots, const Model& model) {
  const auto rates = lm::vmap(rate, {.in_dims = {0, 0, lm::none}});
  const Tensor x = states_of(knots);
  const Tensor u = forces_of(knots);
  const Tensor f = rates(x, u, model);
  const Tensor middle = (starts(x) + ends(x)) / 2 + dt / 8 * (starts(f) - ends(f));
  return ends(x) - starts(x) - dt / 6 * (starts(f) + 4 * rates(middle, (starts(u) + ends(u)) / 2, model) + ends(f));
}

Tensor effort(const Tensor& knots, const Model& /*model*/) {
  const Tensor squares = square(forces_of(knots));
  return dt / 2 * sum(starts(squares) + ends(squares));
}

// Where the planned forces really take the system, by Runge-Kutta steps much shorter than an interval.
Tensor simulate(const Tensor& knots, const Model& model) {
  constexpr int substeps = 20;
  constexpr double h = dt / substeps;
  const auto interval = [&](const Tensor& start, const std::pair<Tensor, Tensor>& forces) {
    const auto step = [&](const Tensor& x, const Tensor& number) {
      const auto at = [&](double part) {
        return forces.first + (number + part) / substeps * (forces.second - forces.first);
      };
      const Tensor k1 = rate(x, at(0), model);
      const Tensor k2 = rate(x + h / 2 * k1, at(0.5), model);
      const Tensor k3 = rate(x + h / 2 * k2, at(0.5), model);
      const Tensor k4 = rate(x + h * k3, at(1), model);
      return std::pair{x + h / 6 * (k1 + 2 * k2 + 2 * k3 + k4), lm::none};
    };
    return lm::scan(step, start, substeps);
  };
  const Tensor u = forces_of(knots);
  return lm::scan([&](const Tensor& x, const auto& forces) { return std::pair{interval(x, forces).first, lm::none}; },
                  states_of(knots)[0], std::pair{starts(u), ends(u)})
      .first;
}

}  // namespace

int main() {
  const lm::ProgressReporter progress;
  const double free = std::numeric_limits<double>::infinity();
  const Tensor upright = lm::tensor({1.0, std::numbers::pi, 0.0, 0.0});
  const Tensor guess = unsqueeze(lm::linspace(0, 1, intervals + 1), 1) * pad(upright, {0, 1});
  const auto with_ends_fixed = [&](const Tensor& limit) {
    const Tensor from_rest = index_put(broadcast_to(limit, guess.shape()), {0, lm::slice(0, 4)}, 0);
    return index_put(from_rest, {-1, lm::slice(0, 4)}, upright);
  };
  const Tensor limit = lm::tensor({track, free, free, free, max_force});

  Model model{lm::tensor(1.0), lm::tensor(0.3), lm::tensor(0.5)};
  const auto problem = lm::ipopt_problem(
      effort, defects, guess, {.x_lower = with_ends_fixed(-limit), .x_upper = with_ends_fixed(limit)}, model);

  const Ipopt::SmartPtr<Ipopt::IpoptApplication> solver = IpoptApplicationFactory();
  const auto solve = [&] {
    if (solver->Initialize() != Ipopt::Solve_Succeeded || solver->OptimizeTNLP(problem) != Ipopt::Solve_Succeeded)
      return false;
    const lm::IpoptSolution& solution = problem->solution();
    const auto miss = amax(abs(simulate(solution.x, model) - upright)).item<double>();
    std::cout << "pole of " << model.pole_mass << " kg: effort " << solution.cost << ", and the simulation ends "
              << miss << " from upright\n";
    return miss < 0.05;
  };

  // Ipopt first compares every derivative with finite differences, near the guess.
  solver->Options()->SetStringValue("derivative_test", "second-order");
  solver->Options()->SetNumericValue("point_perturbation_radius", 0.5);
  solver->Options()->SetIntegerValue("print_level", 4);
  if (!solve()) return 1;

  // A heavier pole, from the last plan. Nothing is compiled again.
  model.pole_mass = lm::tensor(0.4);
  problem->set_params(model);
  problem->set_start(problem->solution().x);
  solver->Options()->SetStringValue("derivative_test", "none");
  solver->Options()->SetIntegerValue("print_level", 0);
  if (!solve()) return 1;
  std::cout << "both swing-ups work\n";
  return 0;
}
