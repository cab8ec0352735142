#include "lamina/transforms/odeint.hpp"

#include "tests/support/derivatives.hpp"

using lm::OdeMethod;

namespace {

constexpr std::array methods{OdeMethod::Explicit, OdeMethod::Implicit};

using Rate = std::function<Tensor(const Tensor& t, const Tensor& y, const Tensor& p)>;

Tensor robertson(const Tensor& /*t*/, const Tensor& y, const Tensor& k) {
  const Tensor decay = k[0] * y[0];
  const Tensor pairing = k[1] * y[1] * y[1];
  const Tensor recovery = k[2] * y[1] * y[2];
  return lm::stack({recovery - decay, decay - pairing - recovery, pairing});
}

Tensor van_der_pol(const Tensor& /*t*/, const Tensor& y, const Tensor& mu) {
  return lm::stack({y[1], mu * (1 - y[0] * y[0]) * y[1] - y[0]});
}

Tensor decay(const Tensor& /*t*/, const Tensor& y, const Tensor& k) { return -k * y; }

// The state at time 1, from y0 at time 0.
Tensor at_one(const Rate& f, const Tensor& y0, const Tensor& p, const lm::OdeOptions& options = {}) {
  return lm::odeint(f, y0, tensor({0.0, 1.0}), p, options)[1];
}

// Eagerly, under vmap and under jit.
Verdict fails_everywhere(const Function& f, const Tensor& x, std::string_view part) {
  using lm::ValueError;
  if (const Verdict verdict = throws<ValueError>([&] { f(x); }, part); !verdict) return verdict;
  if (const Verdict verdict = throws<ValueError>([&] { lm::vmap(f)(lm::stack({x, x})); }, part); !verdict)
    return verdict;
  return throws<ValueError>([&] { lm::jit(f)(x); }, part);
}

}  // namespace

// The references are from solve_ivp of SciPy 1.17, called for each interval. LSODA at rtol 1e-13 agrees with each to
// 1e-8 of its size or better.
TEST_CASE("odeint meets its tolerance on Robertson's reactions") {
  const Tensor k = tensor({0.04, 3e7, 1e4});
  const Tensor y0 = tensor({1.0, 0.0, 0.0});
  // Radau, rtol 1e-12, atol 1e-22.
  const Tensor times = tensor({0.0, 0.4, 40.0, 4e3, 4e5, 4e7, 1e11});
  const Tensor want = tensor({{1.0, 0.0, 0.0},
                              {9.851721138610e-01, 3.386395378975e-05, 1.479402218522e-02},
                              {7.158270687194e-01, 9.185534764558e-06, 2.841637457458e-01},
                              {1.832022577767e-01, 8.942371252776e-07, 8.167968479862e-01},
                              {4.938274520980e-03, 1.984994087954e-08, 9.950617056291e-01},
                              {5.203071844117e-05, 2.081335731891e-10, 9.999479690734e-01},
                              {2.083340149676e-08, 8.333360770234e-14, 9.999999791665e-01}});
  for (const double rtol : {1e-3, 1e-5, 1e-7, 1e-9}) {
    const double atol = 1e-6 * rtol;
    CHECK(near(lm::odeint(robertson, y0, times, k, {.method = OdeMethod::Implicit, .rtol = rtol, .atol = atol}), want,
               rtol, atol));
  }

  // dy(40)/dlog k. Radau on the sensitivity equations, rtol 1e-11, atol 1e-16.
  const Tensor slopes = tensor({{-1.699023508682e-01, -6.865065266717e-02, 1.373080797345e-01},
                                {1.836478499702e-06, -3.414178528051e-06, -2.357192113846e-06},
                                {1.699005143897e-01, 6.865406684570e-02, -1.373057225423e-01}});
  const Function at_40 = [&](const Tensor& log_k) {
    return lm::odeint(robertson, y0, tensor({0.0, 40.0}), lm::exp(log_k), {.method = OdeMethod::Implicit})[1];
  };
  CHECK(derivative_is(at_40, lm::log(k), slopes, 1, 1e-7, 1e-9));
}

TEST_CASE("odeint meets its tolerance on Van der Pol's oscillator") {
  const Tensor y0 = tensor({2.0, 0.0});
  // mu = 1. DOP853, rtol 1e-13, atol 1e-14.
  const Tensor mild = tensor({{2.0, 0.0},
                              {-8.370774502948e-01, 1.307088937800e+00},
                              {-2.008340782580e+00, 3.290706586332e-02},
                              {8.304374342969e-01, -1.313365878906e+00},
                              {2.008149762175e+00, -4.250887527321e-02}});
  // mu = 1000. Radau, rtol 1e-12, atol 1e-14.
  const Tensor stiff = tensor({{2.0, 0.0},
                               {1.596768951053e+00, -1.030391187839e-03},
                               {-1.863646254808e+00, 7.535430865436e-04},
                               {1.706167732170e+00, -8.928097010248e-04},
                               {-1.510606936744e+00, 1.178380000731e-03}});
  for (const double tolerance : {1e-3, 1e-5, 1e-7, 1e-9}) {
    const auto solve = [&](const Tensor& times, double mu, OdeMethod method) {
      return lm::odeint(van_der_pol, y0, times, tensor(mu), {.method = method, .rtol = tolerance, .atol = tolerance});
    };
    INFO(tolerance);
    for (const OdeMethod method : methods)
      CHECK(near(solve(lm::linspace(0, 20, 5), 1, method), mild, tolerance, tolerance));
    CHECK(near(solve(tensor({0.0, 500.0, 1000.0, 2000.0, 3000.0}), 1000, OdeMethod::Implicit), stiff, tolerance,
               tolerance));
  }
}

// y' = p t y² gives 1/y = 1/y0 - p (t² - t0²) / 2. The argument is y0, p and the times.
TEST_CASE("derivatives of odeint by y0, parameters and times match a closed form") {
  const Function exact = [](const Tensor& x) {
    return 1 / (1 / x[0] - x[1] * (lm::square(x[lm::slice(2, 5)]) - lm::square(x[2])) / 2);
  };
  for (const OdeMethod method : methods) {
    const Function solved = [&](const Tensor& x) {
      const auto f = [](const Tensor& t, const Tensor& y, const Tensor& p) { return p * t * y * y; };
      return lm::odeint(f, x[0], x[lm::slice(2, 5)], x[1], {.method = method});
    };
    const Tensor ascending = tensor({0.8, -1.5, 0.3, 0.9, 1.2});
    const Tensor descending = tensor({0.8, 0.5, 1.2, 0.9, 0.9});
    const Tensor standing = tensor({0.8, -1.5, 0.7, 0.7, 0.7});
    const Tensor all = lm::stack({ascending, descending, standing});
    INFO(static_cast<int>(method));
    CHECK(holds_everywhere(solved, ascending, exact(ascending)));
    CHECK(equal(lm::jvp(solved, ascending, ascending).first, solved(ascending)));
    CHECK(derivative_is(lm::jit(solved), ascending, forward(exact)(ascending), 1, 1e-7, 1e-9));
    CHECK(near(lm::vmap(forward(solved))(all), lm::vmap(forward(exact))(all), 1e-7, 1e-9));
    CHECK(near(lm::jit(lm::vmap(reverse(solved)))(all), lm::vmap(forward(exact))(all), 1e-7, 1e-9));
    CHECK(second_derivative_is(solved, descending, forward(forward(exact))(descending)));
    CHECK(near(forward(reverse(forward(solved)))(standing), forward(forward(forward(exact)))(standing)));
  }
}

TEST_CASE("derivatives of odeint are accurate where the state does not move") {
  for (const OdeMethod method : methods) {
    INFO(static_cast<int>(method));
    const Function of_y0 = [&](const Tensor& y0) {
      const auto spring = [](const Tensor&, const Tensor& y, const Tensor& w) { return w * lm::stack({y[1], -y[0]}); };
      return at_one(spring, y0, tensor(9.0), {.method = method});
    };
    const Tensor rotation = tensor({{std::cos(9), std::sin(9)}, {-std::sin(9), std::cos(9)}});
    CHECK(derivative_is(of_y0, lm::zeros({2}), rotation, 1, 1e-7, 1e-7));

    // Only the derivative of the given order by a capture sees the fast forcing.
    for (const int order : {1, 2}) {
      const Function of_capture = [&](const Tensor& a) {
        const auto f = [&](const Tensor& t, const Tensor&, const Tensor& w) {
          return lm::pow(a, order) * lm::cos(w * t);
        };
        return at_one(f, tensor(0.0), tensor(20.0), {.method = method});
      };
      const Function derivative = order == 1 ? reverse(of_capture) : forward(reverse(of_capture));
      CHECK(near(derivative(tensor(0.0)), tensor(order * std::sin(20) / 20), 1e-7, 1e-8));
    }
  }
}

TEST_CASE("odeint takes trees, one time, float32 and no state") {
  using State = std::pair<Tensor, std::vector<Tensor>>;
  const auto f = [](const Tensor&, const State& y, const std::pair<double, Tensor>& p) {
    return State{-p.first * y.first, {p.second * lm::sum(y.first)}};
  };
  const Tensor times = tensor({0.0, 0.5, 2.0});
  for (const OdeMethod method : methods) {
    const State y =
        lm::odeint(f, State{lm::ones({2, 2}), {tensor(0.0)}}, times, std::pair{2.0, tensor(3.0)}, {.method = method});
    CHECK(near(y.first, lm::reshape(lm::exp(-2 * times), {3, 1, 1}) * lm::ones({2, 2}), 1e-7, 1e-9));
    CHECK(near(y.second[0], 6 * (1 - lm::exp(-2 * times))));
    CHECK(near(lm::odeint(decay, tensor(1.0F), times, tensor(2.0), {.method = method}),
               lm::exp(-2 * times).to(lm::float32), 1e-4, 1e-6));
  }
  const Function alone = [](const Tensor& x) { return lm::odeint(decay, x[0], x[lm::slice(1, 2)], x[1]); };
  CHECK(derivative_holds_everywhere(alone, tensor({3.0, 4.0}), tensor({{1.0, 0.0}})));
  CHECK(equal(lm::odeint(decay, lm::zeros({0}), times, tensor(1.0)), lm::zeros({3, 0})));
}

TEST_CASE("odeint takes more times than max_steps, and intervals of any scale") {
  const Tensor times = lm::linspace(0, 1, 300);
  const Function solved = [&](const Tensor& k) { return lm::odeint(decay, tensor(1.0), times, k, {.max_steps = 20}); };
  CHECK(derivative_holds_everywhere(solved, tensor(2.0), -times * lm::exp(-2 * times)));
  CHECK(near(
      lm::odeint(decay, tensor(1.0), tensor({0.0, 1e-300, 1.0, 1e60}), tensor(1.0), {.method = OdeMethod::Implicit}),
      tensor({1.0, 1.0, std::exp(-1), 0.0}), 1e-7, 1e-9));
  // These steps are far below the spacing of floats at such a time.
  CHECK(near(lm::odeint(decay, tensor(1.0), tensor({2e9, 2e9 + 1}), tensor(1e9), {.method = OdeMethod::Implicit}),
             tensor({1.0, 0.0}), 1e-7, 1e-9));
}

TEST_CASE("odeint steps round what is undefined, and finds a pulse if told its width") {
  const Rate to_the_edge = [](const Tensor& t, const Tensor&, const Tensor& p) { return p * lm::sqrt(1 - t); };
  const Rate draining = [](const Tensor&, const Tensor& y, const Tensor& p) { return -p * lm::sqrt(y); };
  const Rate filling = [](const Tensor&, const Tensor& y, const Tensor& p) { return p + 0 * lm::sqrt(y); };
  const Rate pulse = [](const Tensor& t, const Tensor&, const Tensor& p) {
    return lm::exp(-lm::square(p * (t - 0.6)));
  };
  for (const OdeMethod method : methods) {
    INFO(static_cast<int>(method));
    CHECK(near(at_one(to_the_edge, tensor(0.0), tensor(3.0), {.method = method}), tensor(2.0), 1e-6));
    CHECK(near(at_one(filling, tensor(0.0), tensor(3.0), {.method = method}), tensor(3.0)));
    // y = (1 - p t / 2)², and a step that is too long makes it negative.
    const Function drained = [&](const Tensor& p) { return at_one(draining, tensor(1.0), p, {.method = method}); };
    CHECK(derivative_is(drained, tensor(1.99), tensor(-0.005), 1, 1e-6, 1e-8));
    CHECK(near(at_one(pulse, tensor(0.0), tensor(500.0), {.method = method, .max_step_size = 0.005}),
               tensor(std::sqrt(std::acos(-1)) / 500), 1e-7, 1e-9));
  }
}

TEST_CASE("odeint works in a kernel, in a scan, and with a custom rule in f") {
  const Function solved = [](const Tensor& k) { return at_one(decay, tensor(1.0), k, {.max_steps = 200}); };
  const Tensor k = tensor(2.0);
  CHECK(near(lm::compile(lm::grad(solved), k)(k)[0], -lm::exp(-k)));

  const Function twice = [](const Tensor& p) {
    const auto leg = [&](const Tensor& y, const Tensor&) { return std::pair{at_one(decay, y, p), lm::none}; };
    return lm::scan(leg, tensor(1.0), 2).first;
  };
  CHECK(near(lm::jit(lm::grad(twice))(k), -2 * lm::exp(-2 * k), 1e-7, 1e-9));

  const auto doubled =
      lm::custom_jvp([](const Tensor& y) { return 2 * y; },
                     [](const auto& y, const auto& dy) { return std::pair{2 * std::get<0>(y), 2 * std::get<0>(dy)}; });
  const Function stiffly = [&](const Tensor& p) {
    const auto f = [&](const Tensor&, const Tensor& y, const Tensor& rate) { return -rate * doubled(y); };
    return at_one(f, tensor(1.0), p, {.method = OdeMethod::Implicit});
  };
  CHECK(near(stiffly(k), lm::exp(-2 * k), 1e-7, 1e-9));
  CHECK(near(lm::grad(stiffly)(k), -2 * lm::exp(-2 * k), 1e-7, 1e-9));
}

TEST_CASE("an odeint that fails names the cause in every mode") {
  const Rate blowing_up = [](const Tensor&, const Tensor& y, const Tensor& p) { return p * y * y; };
  const Rate ending = [](const Tensor& t, const Tensor&, const Tensor& p) { return lm::sqrt(p - t); };
  const auto of_p = [](const Rate& f, const lm::OdeOptions& options, double y0 = 1) -> Function {
    return [=](const Tensor& p) { return at_one(f, tensor(y0), p, options); };
  };
  for (const OdeMethod method : methods) {
    INFO(static_cast<int>(method));
    const lm::OdeOptions loose{.method = method, .rtol = 1e-3, .atol = 1e-3};
    CHECK(fails_everywhere(of_p(blowing_up, loose), tensor(3.0),
                           "odeint: the step size of the solve underflows at t = 0.33"));
    CHECK(fails_everywhere(of_p(ending, loose), tensor(0.45), "NaN or infinity just after t = 0.4"));
  }
  CHECK(fails_everywhere(of_p(ending, {}), tensor(-1.0), "f must be finite"));
  CHECK(fails_everywhere(of_p(decay, {.max_steps = 100}), tensor(1e6), "OdeMethod::Implicit"));
  const Function at_rest =
      of_p([](const Tensor& t, const Tensor&, const Tensor& p) { return p * lm::cos(1e4 * t); }, {.max_steps = 100});
  CHECK(equal(at_rest(tensor(0.0)), tensor(1.0)));
  CHECK(fails_everywhere(lm::grad(at_rest), tensor(0.0), "the solve for a derivative has used max_steps = 100"));

  try {
    lm::vmap(of_p(blowing_up, {}))(tensor({0.5, 2.0, 0.1}));
    FAIL("nothing was thrown");
  } catch (const lm::ValueError& error) {
    CHECK(error.example() == lm::IntList{1});
  }
}

TEST_CASE("odeint refuses bad arguments") {
  const Tensor one = tensor(1.0);
  const Function of_times = [&](const Tensor& times) { return lm::odeint(decay, one, times, one); };
  CHECK(fails_everywhere(of_times, tensor({0.0, 2.0, 1.0}), "but 2 is followed by 1"));
  CHECK(fails_everywhere(of_times, tensor({0.0, inf}), "times must be finite"));
  CHECK(throws<lm::ShapeError>([&] { of_times(one); }, "odeint: times must be a vector"));
  CHECK(throws<lm::ShapeError>([&] { of_times(lm::zeros({0})); }, "times must be a vector"));
  CHECK(throws<lm::DTypeError>([&] { of_times(lm::arange(3)); }, "times"));
  CHECK(throws<lm::DTypeError>([&] { at_one(decay, tensor(1), one); }, "y0"));
  CHECK(throws<lm::ValueError>([&] { at_one(decay, tensor(not_a_number), one); }, "y0 must be finite"));
  CHECK(throws<lm::ShapeError>([&] { at_one(decay, one, lm::ones({2})); }, "the result of f"));
  CHECK(throws<lm::ValueError>([&] { at_one(decay, one, one, {.rtol = -1}); }, "rtol must be positive"));
  CHECK(throws<lm::ValueError>([&] { at_one(decay, one, one, {.atol = not_a_number}); }, "atol must be positive"));
  CHECK(throws<lm::ValueError>([&] { at_one(decay, tensor(1.0F), one, {.rtol = 1e-9}); }, "rtol must be at least"));
  CHECK(throws<lm::ValueError>([&] { at_one(decay, one, one, {.max_steps = 0}); }, "max_steps"));
  CHECK(throws<lm::ValueError>([&] { at_one(decay, one, one, {.max_step_size = 0}); }, "max_step_size"));
}
