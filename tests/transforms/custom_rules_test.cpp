#include <cmath>

#include "tests/support/derivatives.hpp"

namespace {

Tensor same(const Tensor& x) { return x; }

// Ways to call a function of one number that change nothing.
const std::vector<std::pair<const char*, Function (*)(const Function&)>> wrappers{
    {"directly", [](const Function& f) { return f; }},
    {"jit", [](const Function& f) -> Function { return lm::jit(f); }},
    {"checkpoint", [](const Function& f) -> Function { return lm::checkpoint(f); }},
    {"vmap",
     [](const Function& f) -> Function {
       return [f](const Tensor& x) { return lm::vmap(f)(lm::stack({x + 1, x}))[1]; };
     }},
    {"batched cond",
     [](const Function& f) -> Function {
       const auto if_positive = [f](const Tensor& x) { return lm::cond(x > 0, f, same, x); };
       return [=](const Tensor& x) { return lm::vmap(if_positive)(lm::stack({-x, x}))[1]; };
     }},
    {"scan",
     [](const Function& f) -> Function {
       const auto body = [f](const Tensor& c, const Tensor&) { return std::pair{f(c), lm::none}; };
       return lm::jit([=](const Tensor& x) { return lm::scan(body, x, 1).first; });
     }},
    {"while_loop", [](const Function& f) -> Function {
       using Carry = std::pair<Tensor, Tensor>;
       const auto body = [f](const Carry& c) { return Carry{f(c.first), tensor(false)}; };
       return lm::jit([=](const Tensor& x) {
         return lm::while_loop([](const Carry& c) { return c.second; }, body, Carry{x, x > 0}, {.max_steps = 2}).first;
       });
     }}};

// However f is called, its value and its next derivatives at x are these, by every nesting of the modes.
void check_everywhere(const Function& f, double x, const std::vector<double>& derivatives) {
  for (const auto& [name, wrap] : wrappers) {
    const Function g = wrap(f);
    for (int order = 0; order < std::ssize(derivatives); ++order) {
      CAPTURE(name, order);
      CHECK(derivative_is(g, tensor(x), tensor(derivatives[order]), order));
    }
    CAPTURE(name);
    CHECK(near(lm::jit(lm::vmap(lm::grad(g)))(tensor({x, x})), lm::full({2}, derivatives[1])));
  }
}

Function with_rule(const Function& f, const std::function<Tensor(const Tensor& x, const Tensor& dx)>& tangent) {
  return lm::custom_jvp(f, [=](const std::tuple<Tensor>& x, const std::tuple<Tensor>& dx) {
    return std::pair{f(std::get<0>(x)), tangent(std::get<0>(x), std::get<0>(dx))};
  });
}

Function with_backward(const Function& f, const std::function<Tensor(const Tensor& x, const Tensor& ct)>& backward) {
  return lm::custom_vjp(
      f, [=](const Tensor& x) { return std::pair{f(x), x}; },
      [=](const Tensor& x, const Tensor& ct) { return std::tuple{backward(x, ct)}; });
}

// No derivative can come from this function's own ops.
Tensor opaque_cube(const Tensor& x) { return pow(stop_gradient(x), 3); }

Tensor foreign_exp(const Tensor& x) {
  return lm::external([](const Tensor& y) { return tensor(std::exp(y.item<double>())); }, x)(x);
}

Tensor newton_sqrt(const Tensor& guess, const Tensor& p) {
  return lm::while_loop([&](const Tensor& x) { return any(abs(x * x - p) > 1e-14 * p); },
                        [&](const Tensor& x) { return (x + p / x) / 2; }, guess);
}

Tensor square_less(const Tensor& x, const Tensor& p) { return x * x - p; }

}  // namespace

TEST_CASE("a custom_jvp stays in force everywhere, and its rule is differentiable") {
  check_everywhere(with_rule(opaque_cube, [](const Tensor& x, const Tensor& dx) { return 3 * x * x * dx; }), 2,
                   {8, 12, 12, 6});
}

TEST_CASE("a custom_vjp stays in force everywhere, and serves forward mode if it is linear") {
  check_everywhere(with_backward(opaque_cube, [](const Tensor& x, const Tensor& ct) { return 3 * x * x * ct; }), 2,
                   {8, 12, 12, 6});
  const Function g = with_backward(same, [](const Tensor&, const Tensor& ct) { return 5 * ct; });
  CHECK(equal(lm::grad([&](const Tensor& x) { return sum(lm::vmap(g)(x)); })(tensor({1.0, 2.0})), tensor({5.0, 5.0})));
  CHECK(equal(lm::vmap(lm::grad(g))(tensor({1.0, 2.0})), tensor({5.0, 5.0})));
}

TEST_CASE("a rule may call its own function, which gives external code every derivative") {
  Function exponential;
  exponential = lm::custom_jvp(foreign_exp, [&](const std::tuple<Tensor>& x, const std::tuple<Tensor>& dx) {
    const Tensor y = exponential(std::get<0>(x));
    return std::pair{y, y * std::get<0>(dx)};
  });
  check_everywhere(exponential, 0.5, std::vector(4, std::exp(0.5)));
}

TEST_CASE("rules take trees, integers and other values") {
  using Pair = std::pair<Tensor, Tensor>;
  const auto f = [](const Pair& p, const Tensor& n, int k) { return Pair{p.first * p.second * n * k, n}; };
  const auto by_jvp = lm::custom_jvp(f, [&](const auto& primals, const auto& tangents) {
    const auto& [p, n, k] = primals;
    return std::pair{f(p, n, k), Pair{std::get<0>(tangents).first * n * k, Tensor()}};
  });
  const auto by_vjp = lm::custom_vjp(
      f, [&](const Pair& p, const Tensor& n, int k) { return std::pair{f(p, n, k), std::pair{n, k}}; },
      [](const std::pair<Tensor, int>& saved, const Pair& ct) {
        return std::tuple{Pair{ct.first * saved.first * saved.second, Tensor()}, Tensor(), lm::none};
      });
  const auto check = [](const auto& g) {
    check_everywhere([&](const Tensor& x) { return g(Pair{x, x}, tensor(2), 3).first; }, 5, {150, 6, 0});
  };
  check(by_jvp);
  check(by_vjp);
}

TEST_CASE("a pullback outlives what backward captured") {
  const auto f = [](const Tensor& x) {
    const auto scale = std::make_unique<Tensor>(tensor(7.0));
    return with_backward(same, [&](const Tensor&, const Tensor& ct) { return *scale * ct; })(x);
  };
  const auto fast = lm::jit(f);
  CHECK(equal(fast(tensor(1.0)), tensor(1.0)));
  CHECK(equal(std::get<0>(lm::vjp(f, tensor(1.0)).second(tensor(2.0))), tensor(14.0)));
  CHECK(equal(std::get<0>(lm::vjp(fast, tensor(1.0)).second(tensor(2.0))), tensor(14.0)));
}

TEST_CASE("a rule that is not linear serves its own mode, and names the way out of the other") {
  using Rule = std::function<Tensor(const Tensor&, const Tensor&)>;
  const Tensor x = tensor(1.0);
  const Rule clipped = [](const Tensor&, const Tensor& d) { return clamp(d, -0.5, 0.5); };
  const Rule squared = [](const Tensor&, const Tensor& d) { return d * d / 2; };
  const Rule shifted = [](const Tensor& at, const Tensor& d) { return d - at / 2; };
  const Rule branching = [](const Tensor&, const Tensor& d) {
    return lm::cond(d > 0, [&] { return d / 2; }, [&] { return d; });
  };
  const Rule foreign = [](const Tensor&, const Tensor& d) {
    return lm::external([](const Tensor& y) { return y / 2; }, d)(d);
  };
  const Rule shifted_in_loop = [](const Tensor& at, const Tensor& d) {
    return lm::scan([&](const Tensor& c, const Tensor&) { return std::pair{c - at / 4, lm::none}; }, d, 2).first;
  };
  const Rule shifted_in_branch = [](const Tensor& at, const Tensor& d) {
    return lm::cond(at > 0, [&] { return d - 0.5; }, [&] { return d; });
  };
  int position = 0;
  for (const Rule& rule : {clipped, squared, branching, foreign, shifted, shifted_in_loop, shifted_in_branch}) {
    for (const auto& [name, wrap] : wrappers) {
      CAPTURE(position, name);
      const Function reverse_only = wrap(with_backward(same, rule));
      CHECK(equal(lm::grad(reverse_only)(x), tensor(0.5)));
      CHECK(throws<lm::TransformError>([&] { lm::jacfwd(reverse_only)(x); }, "use reverse mode"));
    }
    ++position;
  }
  for (const Rule& rule : {clipped, squared, branching, foreign}) {
    for (const auto& [name, wrap] : wrappers) {
      CAPTURE(position, name);
      const Function forward_only = wrap(with_rule(same, rule));
      CHECK(equal(lm::jacfwd(forward_only)(x), tensor(0.5)));
      CHECK(throws<lm::TransformError>([&] { lm::grad(forward_only)(x); }, "custom_vjp for reverse mode"));
    }
    ++position;
  }
}

TEST_CASE("a backward with control flow serves forward mode if it is linear") {
  const auto backward = [](const Tensor& x, const Tensor& ct) {
    const auto add_term = [&](const Tensor& total, const Tensor&) { return std::pair{total + x * x * ct, lm::none}; };
    const auto in_a_loop = [&] { return lm::scan(add_term, tensor(0.0), 3).first; };
    return lm::cond(x > 0, in_a_loop, [] { return tensor(0.0); });
  };
  check_everywhere(with_backward(opaque_cube, backward), 2, {8, 12, 12});
}

TEST_CASE("a custom_jvp with a term that leaves out the tangent is refused") {
  using Rule = std::function<Tensor(const Tensor&, const Tensor&)>;
  const Rule left_out = [](const Tensor& x, const Tensor&) { return cos(x); };
  const Rule plus_one = [](const Tensor&, const Tensor& dx) { return dx + 1; };
  const Rule inside_product = [](const Tensor& x, const Tensor& dx) { return 2 * x * (dx + x); };
  const Rule of_cosine = [](const Tensor&, const Tensor& dx) { return cos(dx); };
  const Rule into_custom = [](const Tensor& x, const Tensor& dx) {
    return with_rule(same, [](const Tensor&, const Tensor& d) { return d; })(dx + x);
  };
  const Rule selected = [](const Tensor& x, const Tensor& dx) { return where(x > 5, dx, x); };
  const Rule from_carry = [](const Tensor& x, const Tensor& dx) {
    return lm::scan([&](const Tensor& c, const Tensor&) { return std::pair{c + dx, lm::none}; }, x, 2).first;
  };
  const auto is_refused = [](const Function& f) {
    return throws<lm::TransformError>([&] { f(tensor(1.0)); }, "does not depend on the tangents");
  };
  for (const auto& [name, wrap] : wrappers) {
    CAPTURE(name);
    for (const Rule& rule : {left_out, plus_one, inside_product, selected, from_carry}) {
      const Function f = wrap(with_rule(same, rule));
      CHECK(is_refused(lm::grad(f)));
      CHECK(is_refused(lm::jit(lm::grad(f))));
      CHECK(is_refused(lm::jacfwd(f)));
    }
  }
  for (const Rule& rule : {left_out, inside_product, from_carry, of_cosine, into_custom}) {
    const Function f = with_rule(same, rule);
    CHECK(is_refused(lm::jit(lm::jacfwd(f))));
    CHECK(is_refused([&](const Tensor& x) { return lm::vmap(lm::jacfwd(f))(lm::stack({x, x})); }));
    CHECK(is_refused([&](const Tensor& x) { return lm::jvp(f, x, x).second; }));
    CHECK(is_refused([&](const Tensor& x) { return lm::linearize(f, x).second(x); }));
  }
}

TEST_CASE("a linear custom_jvp runs once, and its recording has no check") {
  int runs = 0;
  const Function f = with_rule(opaque_cube, [&](const Tensor& x, const Tensor& dx) { return ++runs, x * dx + dx / x; });
  CHECK(equal(lm::jacfwd(f)(tensor(2.0)), tensor(2.5)));
  CHECK(runs == 1);
  CHECK(lm::graph_of(lm::jacfwd(f), tensor(2.0)).text().find("check") == std::string::npos);
  const Function in_cpp =
      with_rule(same, [](const Tensor&, const Tensor& dx) { return tensor(2 * dx.item<double>()); });
  CHECK(equal(lm::jvp(in_cpp, tensor(1.0), tensor(3.0)).second, tensor(6.0)));
}

TEST_CASE("a term of a custom_jvp that is zero need not depend on the tangent") {
  check_everywhere(with_rule(opaque_cube, [](const Tensor& x, const Tensor& dx) { return 3 * x * x * dx + 0 * x; }), 2,
                   {8, 12, 12});
  check_everywhere(with_rule(same, [](const Tensor& x, const Tensor&) { return x - x; }), 2, {2, 0});
}

TEST_CASE("a backward that is not linear may follow a rule that gives zeros") {
  const Function frozen = with_rule(same, [](const Tensor& x, const Tensor&) { return zeros_like(x); });
  const Function clipped = with_backward(same, [](const Tensor&, const Tensor& ct) { return clamp(ct, -1, 1); });
  for (const auto& [name, wrap] : wrappers) {
    CAPTURE(name);
    CHECK(equal(lm::grad(wrap([&](const Tensor& x) { return x * clipped(frozen(x)); }))(tensor(3.0)), tensor(3.0)));
  }
}

TEST_CASE("a rule may capture constants, but not what is being transformed") {
  const auto capturing = [](const Tensor& x, const Tensor& w) {
    return with_rule([&](const Tensor& y) { return w * y; },
                     [&](const Tensor&, const Tensor& dy) { return 2 * w * dy; })(x);
  };
  const Tensor x = tensor({1.0, 2.0});
  CHECK(equal(lm::jit(lm::grad(capturing))(x[0], x[1]), tensor(4.0)));
  CHECK(equal(lm::grad(lm::jit(capturing))(x[0], x[1]), tensor(4.0)));
  constexpr std::string_view way_out = "pass it as an argument instead";
  CHECK(throws<lm::TransformError>([&] { lm::grad<0, 1>(capturing)(x[0], x[1]); }, way_out));
  CHECK(throws<lm::TransformError>([&] { lm::grad<0, 1>(lm::jit(capturing))(x[0], x[1]); }, way_out));
  CHECK(throws<lm::TransformError>([&] { lm::vmap(capturing)(x, x); }, way_out));
  const auto foreign = [](const Tensor& y) { return lm::external([&] { return y; }, y)(); };
  CHECK(throws<lm::TransformError>([&] { lm::vmap(foreign)(x); }, way_out));
}

TEST_CASE("a rule of the wrong type is refused by name, and only when it is used") {
  const Tensor x = tensor(1.0);
  const auto wide = [](const Tensor&, const Tensor& d) { return lm::stack({d, d}); };
  for (const auto& [name, wrap] : wrappers) {
    CAPTURE(name);
    const Function by_jvp = wrap(with_rule(same, wide));
    const Function by_vjp = wrap(with_backward(same, wide));
    CHECK(equal(lm::grad([&](const Tensor& y) { return y * by_jvp(x); })(x), x));
    CHECK(throws<lm::ShapeError>([&] { lm::grad(by_jvp)(x); }, "custom_jvp: the rule's tangent is float64[2]"));
    CHECK(throws<lm::ShapeError>([&] { lm::grad(by_vjp)(x); }, "custom_vjp: the result of backward is float64[2]"));
  }
  const auto too_many = lm::custom_vjp(
      same, [](const Tensor& y) { return std::pair{y, lm::none}; },
      [](std::nullopt_t, const Tensor& ct) { return std::tuple{ct, ct}; });
  CHECK(throws<lm::ValueError>([&] { lm::grad(too_many)(x); }, "backward gave 2 tensors for the 1"));
}

TEST_CASE("a check inside a custom function or its rule is masked with its branch") {
  const auto checked = [](const Tensor& x) { return lm::check(x > 0, "not positive"), x; };
  const auto rule = [&](const Tensor& x, const Tensor& d) { return d / checked(x); };
  const Function value = [&](const Tensor& x) { return log(checked(x)); };
  check_everywhere(with_rule(value, rule), 4, {std::log(4), 0.25, -0.0625});
  check_everywhere(with_backward(value, rule), 4, {std::log(4), 0.25, -0.0625});
}

TEST_CASE("external runs once for each example and each call, in order, used or not") {
  std::vector<double> seen;
  const auto code = [&](const Tensor& x, const Tensor& shared, int k) {
    seen.push_back(x.item<double>());
    return std::pair{x * shared * k, argmax(shared)};
  };
  const auto f = [&](const Tensor& x) {
    return lm::external(code, std::pair{lm::zeros({2}), tensor(0)})(x, tensor({1.0, 2.0}), 10);
  };
  const auto [scaled, position] = lm::vmap(lm::vmap(f), {.in_dims = 1})(tensor({{1.0, 3.0}, {2.0, 4.0}}));
  CHECK(seen == std::vector{1.0, 2.0, 3.0, 4.0});
  CHECK(equal(scaled[1], tensor({{30.0, 60.0}, {40.0, 80.0}})));
  CHECK(equal(position, lm::full({2, 2}, 1)));

  seen.clear();
  const auto unused = lm::jit([&](const Tensor& x) { return f(x), f(x), f(tensor(0.0)), x; });
  unused(tensor(5.0));
  unused(tensor(6.0));
  lm::vmap(f)(lm::zeros({0}));
  CHECK(seen == std::vector{5.0, 5.0, 0.0, 6.0, 6.0, 0.0});
}

TEST_CASE("external checks its result, passes exceptions on, and has no derivative of its own") {
  const Tensor x = tensor(1.0);
  CHECK(throws<lm::ShapeError>([&] { lm::jit(lm::external(same, lm::zeros({2})))(x); },
                               "external: the result is float64[], but it must be like the one in result_like"));
  const auto failing = lm::jit(lm::external([](const Tensor&) -> Tensor { throw std::domain_error("mine"); }, x));
  for (int call = 0; call < 2; ++call) CHECK(message_of<std::domain_error>([&] { failing(x); }) == "mine");
  CHECK(throws<lm::TransformError>([&] { lm::grad(foreign_exp)(x); }, "give it one with custom_jvp or custom_vjp"));
  const auto rounded = lm::external([](const Tensor& y) { return y.to(lm::int64); }, tensor(0));
  check_everywhere([&](const Tensor& y) { return y * rounded(y); }, 2.5, {5, 2, 0});

  // Its code is free to use transforms of its own.
  const auto slope = lm::external(lm::jit(lm::grad([](const Tensor& y) { return y * y; })), x);
  CHECK(equal(lm::jit(lm::vmap(slope))(tensor({1.0, 2.0})), tensor({2.0, 4.0})));
}

TEST_CASE("custom_root has every derivative, whatever its solver does") {
  const std::vector<double> of_sqrt_at_four{2, 0.25, -1.0 / 32, 3.0 / 256};
  const auto root_by = [](const auto& solve, const lm::RootOptions& options) -> Function {
    return [=](const Tensor& p) { return lm::custom_root(square_less, solve, options)(tensor(1.0), p); };
  };
  check_everywhere(root_by(newton_sqrt, {}), 4, of_sqrt_at_four);
  const auto foreign = [](const Tensor&, const Tensor& p) { return tensor(std::sqrt(p.item<double>())); };
  const auto by_division = [](const lm::MatVec& matvec, const Tensor& b) { return b * b / matvec(b); };
  check_everywhere(root_by(lm::external(foreign, tensor(0.0)), {by_division}), 4, of_sqrt_at_four);

  const Function of_guess = [](const Tensor& x) { return lm::custom_root(square_less, newton_sqrt)(x, tensor(4.0)); };
  CHECK(derivative_is(of_guess, tensor(3.0), tensor(0.0)));
}

TEST_CASE("custom_root solves for a tree, and transposes the user's linear solver") {
  using Pair = std::pair<Tensor, Tensor>;
  const auto matrix = [](const Tensor& p) { return tensor({{4.0, 1.0}, {-2.0, 5.0}}) + outer(p, p * p) / 10; };
  const Function direct = [&](const Tensor& p) { return lm::linalg::solve(matrix(p), p); };
  const auto residual = [&](const Pair& x, const Tensor& p) { return matmul(matrix(p), lm::ravel(x).first) - p; };
  const auto solve = [&](const Pair&, const Tensor& p) { return Pair{direct(p)[0], direct(p)[1]}; };
  const auto richardson = [](const lm::MatVec& matvec, const Tensor& b) {
    return lm::while_loop([&](const Tensor& x) { return any(abs(b - matvec(x)) > 1e-13); },
                          [&](const Tensor& x) { return x + (b - matvec(x)) / 5; }, zeros_like(b));
  };
  const Tensor p = tensor({0.5, -1.0});
  for (const lm::RootOptions& options : {lm::RootOptions{}, lm::RootOptions{richardson}}) {
    const Function f = [&](const Tensor& q) {
      return lm::ravel(lm::custom_root(residual, solve, options)(Pair{tensor(0.0), tensor(0.0)}, q)).first;
    };
    CHECK(derivative_is(f, p, lm::jacfwd(direct)(p)));
    CHECK(second_derivative_is(lm::jit(f), p, lm::hessian(direct)(p)));
  }
}

TEST_CASE("a root that has not converged has no derivative") {
  const auto one_step = [](const Tensor& x, const Tensor& p) { return (x + p / x) / 2; };
  const auto by_division = [](const lm::MatVec& matvec, const Tensor& b) { return b * b / matvec(b); };
  const Tensor p = tensor(100.0);
  for (lm::RootOptions options : {lm::RootOptions{}, lm::RootOptions{by_division}}) {
    const Function f = [&](const Tensor& q) { return lm::custom_root(square_less, one_step, options)(tensor(1.0), q); };
    CHECK(holds_everywhere(f, p, tensor(50.5)));
    for (const Function& slope : {forward(f), reverse(f), forward(lm::jit(f)), reverse(lm::jit(f))}) {
      const std::string message = message_of<lm::ValueError>([&] { slope(p); });
      CHECK(message.starts_with("custom_root: solve has not converged"));
      CHECK(message_of<lm::ValueError>([&] { lm::vmap(slope)(tensor({1.0, 100.0})); }) == message);
      CHECK(message_of<lm::ValueError>([&] { lm::jit(slope)(p); }) == message);
    }
    // An example that does not take the branch fails no check.
    const auto guarded = [&](const Tensor& q) { return lm::cond(q < 2, f, same, q); };
    CHECK(derivative_is([&](const Tensor& q) { return sum(lm::vmap(guarded)(q)); }, tensor({1.0, 100.0}),
                        tensor({0.5, 1.0})));
    for (const double tolerance : {0.5, inf}) {
      options.tolerance = tolerance;
      CHECK(derivative_holds_everywhere(f, p, tensor(1 / 101.0)));
    }
    options.tolerance = -1;
    CHECK(throws<lm::ValueError>([&] { f(p); }, "the tolerance must be at least 0"));
  }
}

TEST_CASE("the residual of custom_root may capture what is transformed, or read its tensors") {
  const Function captured = [](const Tensor& p) {
    const auto residual = [&](const Tensor& x, const Tensor& q) { return p * x * x - q; };
    return lm::custom_root(residual, [&](const Tensor&, const Tensor& q) { return sqrt(q / p); })(p, tensor(1.0));
  };
  CHECK(derivative_holds_everywhere(captured, tensor(4.0), tensor(-1.0 / 16)));
  CHECK(second_derivative_is(captured, tensor(4.0), tensor(3.0 / 128)));
  const auto grid = [&](const Tensor& p) { return sum(lm::vmap(lm::vmap(captured))(p)); };
  CHECK(derivative_is(grid, tensor({{4.0, 1.0, 4.0}, {1.0, 1.0, 4.0}}),
                      -tensor({{1.0, 8.0, 1.0}, {8.0, 8.0, 1.0}}) / 16));

  const auto reading = [](const Tensor& x, const Tensor& p) { return x.item<double>() > 0 ? x * x - p : x; };
  const Function f = [&](const Tensor& p) { return lm::custom_root(reading, newton_sqrt)(tensor(1.0), p); };
  CHECK(second_derivative_is(f, tensor(4.0), tensor(-1.0 / 32)));
}

TEST_CASE("custom_root refuses a system that does not fit") {
  const Tensor x = tensor(1.0);
  const auto guess = [](const Tensor& start, const Tensor&) { return start; };
  const auto both = [](const Tensor& a, const Tensor& b) { return lm::stack({a, b}); };
  CHECK(throws<lm::ShapeError>([&] { lm::custom_root(both, guess)(x, x); }, "one equation for each unknown"));
  CHECK(throws<lm::ShapeError>([&] { lm::custom_root(square_less, both)(x, x); }, "the result of solve is float64[2]"));
  CHECK(throws<lm::DTypeError>([&] { lm::custom_root(square_less, guess)(tensor(1), x); }, "the guess must be float"));
  CHECK(
      throws<lm::LinalgError>([&] { lm::grad<1>(lm::custom_root(square_less, guess))(0 * x, 0 * x); }, "custom_root"));
}
