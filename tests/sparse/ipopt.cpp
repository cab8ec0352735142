#include "lamina/ipopt.hpp"

#include <IpIpoptApplication.hpp>

#include "tests/support/testing.hpp"

namespace {

Ipopt::SmartPtr<Ipopt::IpoptApplication> quiet_solver() {
  const Ipopt::SmartPtr<Ipopt::IpoptApplication> solver = IpoptApplicationFactory();
  solver->Options()->SetIntegerValue("print_level", 0);
  solver->Options()->SetStringValue("sb", "yes");
  REQUIRE(solver->Initialize("") == Ipopt::Solve_Succeeded);
  return solver;
}

static_assert(!std::constructible_from<lm::IpoptProblem, lm::detail::NonlinearProgram, Tensor, lm::IpoptBounds,
                                       lm::detail::TensorList>);

Tensor distance(const Tensor& x, const Tensor& target) { return sum(square(x - target)); }
Tensor on_sphere(const Tensor& x, const Tensor& /*target*/) { return sum(square(x)) - 1; }

}  // namespace

TEST_CASE("Ipopt solves Hock and Schittkowski's problem 71") {
  const auto cost = [](const Tensor& x) { return x[0] * x[3] * (x[0] + x[1] + x[2]) + x[2]; };
  const auto constraints = [](const Tensor& x) { return lm::stack({prod(x), sum(square(x))}); };
  const auto problem = lm::ipopt_problem(
      cost, constraints, tensor({1.0, 5.0, 5.0, 1.0}),
      {.x_lower = tensor(1), .x_upper = tensor(5), .g_lower = tensor({25, 40}), .g_upper = tensor({inf, 40.0})});
  REQUIRE(quiet_solver()->OptimizeTNLP(problem) == Ipopt::Solve_Succeeded);
  const lm::IpoptSolution& found = problem->solution();
  CHECK(found.status == Ipopt::SUCCESS);
  CHECK(near(found.x, tensor({1.0, 4.743, 3.82115, 1.379408}), 1e-6));
  CHECK(near(tensor(found.cost), tensor(17.014017), 1e-6));
  CHECK(near(found.constraints, tensor({25.0, 40.0}), 1e-6));
  const Tensor slope = lm::grad(cost)(found.x) + matmul(found.multipliers, lm::jacrev(constraints)(found.x));
  CHECK(near(slope, found.lower_multipliers - found.upper_multipliers, 0, 1e-6));
}

TEST_CASE("parameters, bounds and the start change between solves") {
  const auto problem = lm::ipopt_problem(distance, on_sphere, tensor({{1.0, 0.5}}), {}, tensor({3.0, 4.0}));
  const auto solver = quiet_solver();
  const auto solve = [&] {
    REQUIRE(solver->OptimizeTNLP(problem) == Ipopt::Solve_Succeeded);
    return problem->solution().x;
  };
  CHECK(near(solve(), tensor({{0.6, 0.8}}), 1e-6));
  problem->set_params(tensor({0.4, 0.3}));
  CHECK(near(solve(), tensor({{0.8, 0.6}}), 1e-6));
  problem->set_bounds({.g_upper = tensor(0)});
  CHECK(near(solve(), tensor({{0.4, 0.3}}), 1e-6));
  problem->set_start(problem->solution().x);
  solver->Options()->SetStringValue("warm_start_init_point", "yes");
  CHECK(near(solve(), tensor({{0.4, 0.3}}), 1e-6));
}

TEST_CASE("a failed check shortens the step, and there may be no constraints") {
  // Newton's first step from 10 lands at -80.
  const auto cost = [](const Tensor& x) {
    lm::check(x > 0, "x must be positive");
    return x - log(abs(x));
  };
  const auto problem = lm::ipopt_problem(cost, [](const Tensor&) { return lm::zeros({0}); }, tensor(10.0));
  REQUIRE(quiet_solver()->OptimizeTNLP(problem) == Ipopt::Solve_Succeeded);
  CHECK(near(problem->solution().x, tensor(1.0), 1e-6));
}

TEST_CASE("a solve that cannot go on gives the true values at its point, or NaN, and spoils no warm start") {
  const auto cost = [](const Tensor& x) { return sum(square(x)) + 5; };
  const auto root = [](const Tensor& x) { return sqrt(x[0]) + x[1] - 3; };
  const auto problem = lm::ipopt_problem(cost, root, tensor({0.0, 1.0}));
  const auto solver = quiet_solver();
  solver->Options()->SetStringValue("nlp_scaling_method", "none");           // Or it stops before it has a point.
  REQUIRE(solver->OptimizeTNLP(problem) == Ipopt::Invalid_Number_Detected);  // The root's slope is infinite.
  const lm::IpoptSolution found = problem->solution();
  CHECK(found.cost == 6);
  CHECK(equal(found.constraints, tensor(-2.0)));
  CHECK(all(isnan(found.multipliers) & isnan(found.lower_multipliers)));

  problem->set_start(tensor({1.0, 1.0}));
  solver->Options()->SetStringValue("warm_start_init_point", "yes");
  REQUIRE(solver->OptimizeTNLP(problem) == Ipopt::Solve_Succeeded);
  CHECK(near(problem->solution().x, tensor({1.0, 2.0}), 1e-6));
}

TEST_CASE("a fixed variable has its multipliers, and a warm start does not ignore a new kind of bound") {
  const auto line = [](const Tensor& x, const Tensor&) { return sum(x) - 1; };
  const auto fixing = [](double value) {
    return lm::IpoptBounds{.x_lower = tensor({value, -inf, -inf}), .x_upper = tensor({value, inf, inf})};
  };
  const auto problem = lm::ipopt_problem(distance, line, lm::zeros({3}), fixing(3), lm::zeros({3}));
  const auto solver = quiet_solver();
  REQUIRE(solver->OptimizeTNLP(problem) == Ipopt::Solve_Succeeded);
  CHECK(near(problem->solution().lower_multipliers, tensor({8.0, 0.0, 0.0}), 1e-6));  // The slope of the least cost.
  CHECK(equal(problem->solution().upper_multipliers, lm::zeros({3})));

  solver->Options()->SetStringValue("warm_start_same_structure", "yes");
  problem->set_bounds(fixing(-1));
  REQUIRE(solver->ReOptimizeTNLP(problem) == Ipopt::Solve_Succeeded);
  CHECK(near(problem->solution().x, tensor({-1.0, 1.0, 1.0}), 1e-6));
  CHECK(near(problem->solution().upper_multipliers, tensor({4.0, 0.0, 0.0}), 1e-6));
  problem->set_bounds({.x_lower = tensor(0)});
  CHECK(solver->ReOptimizeTNLP(problem) != Ipopt::Solve_Succeeded);
  CHECK(problem->solution().status != Ipopt::SUCCESS);
}

TEST_CASE("the Hessian is the lower triangle, and a weight of 0 leaves the cost out") {
  const auto cost = [](const Tensor& x) { return sqrt(x[0]) * x[1]; };
  const auto problem = lm::ipopt_problem(cost, [](const Tensor& x) { return x[0] * x[1]; }, lm::ones({2}));
  std::array<Ipopt::Index, 2> rows{};
  std::array<Ipopt::Index, 2> columns{};
  problem->eval_h(2, nullptr, false, 0, 1, nullptr, false, 2, rows.data(), columns.data(), nullptr);
  CHECK((rows == std::array{0, 1} && columns == std::array{0, 0}));
  const auto hessian = [&](double first, double weight) {
    std::vector<double> entries(2);
    const double multiplier = 3;
    const bool is_known = problem->eval_h(2, std::array{first, 8.0}.data(), true, weight, 1, &multiplier, true, 2,
                                          nullptr, nullptr, entries.data());
    return is_known ? entries : std::vector<double>();
  };
  CHECK(hessian(4, 2) == std::vector{-0.5, 3.5});
  CHECK(hessian(0, 0) == std::vector{0.0, 3.0});
  CHECK(hessian(0, 1).empty());
}

TEST_CASE("a problem that does not fit together is refused") {
  const Tensor x = lm::ones({2});
  CHECK(throws<lm::DTypeError>([&] { lm::ipopt_problem(distance, on_sphere, lm::arange(2), {}, x); }, "float64"));
  const auto several = [](const Tensor& y, const Tensor&) { return y; };
  CHECK(throws<lm::ShapeError>([&] { lm::ipopt_problem(several, on_sphere, x, {}, x); }, "must have one element"));

  const auto problem = lm::ipopt_problem(distance, on_sphere, x, {}, x);
  CHECK(throws<lm::ValueError>([&] { problem->solution(); }, "no solution yet"));
  CHECK(throws<lm::ShapeError>([&] { problem->set_start(lm::ones({3})); }, "the start is [3]"));
  CHECK(throws<lm::ShapeError>([&] { problem->set_bounds({.x_upper = lm::ones({3})}); }, "x_upper is [3]"));
  CHECK(throws<lm::ValueError>([&] { problem->set_bounds({.x_lower = x, .x_upper = -x}); }, "element 0 of x"));
  CHECK(throws<lm::ValueError>([&] { problem->set_bounds({.g_lower = tensor(not_a_number)}); }, "element 0 of g"));
  CHECK(throws<lm::ValueError>([&] { problem->set_bounds({.x_lower = tensor(inf)}); }, "element 0 of x"));
  CHECK(throws<lm::ShapeError>([&] { problem->set_params(lm::ones({3})); }, "parameter tensor 0 is [3]"));
  CHECK(throws<lm::DTypeError>([&] { problem->set_params(lm::arange(2)); }, "int64"));
  CHECK(throws<lm::ValueError>([&] { problem->set_params(); }, "the number of parameter tensors"));
}

TEST_CASE("set_params refuses another connectivity") {
  const auto cost = [](const Tensor& x, const Tensor& pairs) { return sum(square(prod(x[pairs], 1) - 1)); };
  const auto total = [](const Tensor& x, const Tensor&) { return sum(x); };
  const Tensor pairs = reshape(lm::arange(60), {30, 2});
  const auto problem = lm::ipopt_problem(cost, total, lm::ones({60}), {}, pairs);
  CHECK_NOTHROW(problem->set_params(pairs + 0));
  CHECK(throws<lm::ValueError>([&] { problem->set_params(flip(pairs, {0})); }, "is a connectivity"));
}
