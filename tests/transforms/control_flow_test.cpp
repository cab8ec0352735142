#include <map>

#include "tests/support/derivatives.hpp"

namespace {

// The function as it is, and with its control flow recorded.
Function maybe_jit(bool is_jitted, const Function& f) { return is_jitted ? lm::jit(f) : f; }

Tensor same(const Tensor& x) { return x; }
Tensor negated(const Tensor& x) { return -x; }

Tensor doubled_to_eight(const Tensor& x, const lm::WhileOptions& options = {}) {
  return lm::while_loop([](const Tensor& c) { return c < 8; }, [](const Tensor& c) { return 2 * c; }, x, options);
}

// An external identity that notes what it is given.
Function noting(std::vector<double>& seen) {
  return lm::external([&seen](const Tensor& x) { return seen.push_back(x.item<double>()), x; }, tensor(0.0));
}

}  // namespace

TEST_CASE("cond with a predicate that can be read runs one branch, of any type") {
  const auto unreachable = [](const Tensor&) -> Tensor { throw std::logic_error("the other branch ran"); };
  CHECK(equal(lm::cond(tensor({{true}}), same, unreachable, tensor(1.0)), tensor(1.0)));
  CHECK(derivative_is([&](const Tensor& x) { return lm::cond(x > 0, unreachable, negated, x); }, tensor(-1.0),
                      tensor(-1.0)));
}

TEST_CASE("cond takes and gives trees, and passes other values through") {
  using Named = std::map<std::string, Tensor>;
  const auto f = [](const Tensor& x) {
    return lm::cond(
        x > 0, [](const Named& m, int k) { return std::pair{m.at("x") * k, k}; },
        [](const Named&, int k) { return std::pair{tensor(0.5), k}; }, Named{{"x", x}}, 3);
  };
  const auto [values, k] = lm::jit(lm::vmap(f))(tensor({2.0, -2.0}));
  CHECK(equal(values, tensor({6.0, 0.5})));
  CHECK(k == 3);
}

TEST_CASE("cond refuses a bad predicate, and recorded branches that differ") {
  const Tensor x = tensor({1.0, 2.0});
  CHECK(throws<lm::DTypeError>([&] { lm::cond(x[0], same, negated, x); }, "cond: the predicate must be bool"));
  CHECK(throws<lm::ShapeError>([&] { lm::cond(x > 0, same, negated, x); }, "must have one element, got shape [2]"));
  const auto shapes = [&](const Tensor& t) { return lm::cond(t > 0, [&] { return t; }, [&] { return x * t; }); };
  CHECK(throws<lm::TransformError>([&] { lm::vmap(shapes)(x); }, "result 0 is float64[] in one and float64[2] in"));
  const auto lengths = [](const Tensor& t) {
    return lm::cond(t > 0, [&] { return std::vector{t}; }, [&] { return std::vector{t, t}; });
  };
  CHECK(throws<lm::TransformError>([&] { lm::jit(lengths)(x[0]); }, "they differ in structure"));
}

TEST_CASE("a branch that is not taken adds no NaN, also to a shared weight") {
  const bool is_jitted = GENERATE(false, true);
  const auto root = [](const Tensor& x) { return lm::cond(x > 0, [&] { return sqrt(x); }, [&] { return 2 * x; }); };
  const Function total = maybe_jit(is_jitted, [&](const Tensor& x) { return sum(lm::vmap(root)(x)); });
  CHECK(derivative_is(total, tensor({-1.0, 0, 4}), tensor({2, 2, 0.25})));
  CHECK(second_derivative_is(total, tensor({-1.0, 0, 4}), diag(tensor({0, 0, -0.03125}))));
  CHECK(derivative_is([&](const Tensor& w) { return total(w * tensor({-1.0, 0, 4})); }, tensor(1.0), tensor(-1.0)));

  // The square root is outside the cond, and only the other branch uses it.
  const Function outside = maybe_jit(is_jitted, [](const Tensor& x) {
    Tensor y = sqrt(x);
    return lm::cond(x > 0, [&] { return y; }, [&] { return 3 * x; });
  });
  CHECK(derivative_is(outside, tensor(-1.0), tensor(3.0)));
  CHECK(second_derivative_is(outside, tensor(-1.0), tensor(0.0)));
}

TEST_CASE("a batched cond checks only the examples that take a branch") {
  const bool is_jitted = GENERATE(false, true);
  const Tensor table = tensor({10.0, 20.0});
  const auto look_up = [&](const Tensor& i) {
    const auto in_a_loop = [&] {
      return lm::scan([&](const Tensor& c, const Tensor&) { return std::pair{c + table[i], lm::none}; }, table[0], 2)
          .first;
    };
    return lm::cond(i < 5, in_a_loop, [] { return tensor(0.0); });
  };
  const Function f = maybe_jit(is_jitted, lm::vmap(look_up));
  CHECK(equal(f(tensor({1, 9, 0})), tensor({50.0, 0, 30})));
  CHECK(message_of<lm::IndexError>([&] { f(tensor({9, 3, 4})); }) ==
        message_of<lm::IndexError>([&] { look_up(tensor(3)); }));

  const Function shared =
      maybe_jit(is_jitted, lm::vmap([](const Tensor& x) {
                  return lm::cond(x > 0, [&] { return lm::check(tensor(false), "taken"), x; }, [&] { return -x; });
                }));
  CHECK(equal(shared(tensor({-1.0, -2.0})), tensor({1.0, 2.0})));
  CHECK(throws<lm::ValueError>([&] { shared(tensor({-1.0, 2.0})); }, "taken"));
}

TEST_CASE("an example takes no step of a loop in a branch that it did not take") {
  const Function f = [](const Tensor& x) {
    return lm::cond(x > 0, [&] { return doubled_to_eight(x); }, [&] { return -x; });
  };
  const Function g = maybe_jit(GENERATE(false, true), f);
  CHECK(equal(lm::vmap(g)(tensor({3.0, -1.0})), tensor({12.0, 1.0})));
  CHECK(equal(lm::vmap(lm::jacfwd(g))(tensor({3.0, -1.0})), tensor({4.0, -1.0})));
  CHECK(equal(lm::jacfwd(lm::vmap(g))(tensor({3.0, -1.0})), diag(tensor({4.0, -1.0}))));
  CHECK(equal(lm::vmap(lm::vmap(g))(tensor({{0.0, 1.0}, {-2.0, 9.0}})), tensor({{0.0, 8.0}, {2.0, 9.0}})));
  CHECK(equal(lm::vmap(g)(lm::zeros({0})), lm::zeros({0})));
}

TEST_CASE("external is called only for the active examples") {
  const bool is_jitted = GENERATE(false, true);
  std::vector<double> seen;
  const Function note = noting(seen);
  const Function branch = [&](const Tensor& x) { return lm::cond(x > 0, note, negated, x); };
  CHECK(equal(maybe_jit(is_jitted, lm::vmap(branch))(tensor({1.0, -2.0, 3.0})), tensor({1.0, 2.0, 3.0})));
  CHECK(seen == std::vector{1.0, 3.0});

  seen.clear();
  const Function loop = [&](const Tensor& x) {
    return lm::while_loop([](const Tensor& c) { return c < 8; }, [&](const Tensor& c) { return 2 * note(c); }, x);
  };
  CHECK(equal(maybe_jit(is_jitted, lm::vmap(loop))(tensor({2.0, 9.0, 5.0})), tensor({8.0, 9.0, 10.0})));
  CHECK(seen == std::vector{2.0, 5.0, 4.0});
}

TEST_CASE("scan differentiates by what its body captures") {
  const Function f = maybe_jit(GENERATE(false, true), [](const Tensor& a) {
    const auto body = [&](const Tensor& c, const Tensor& x) { return std::pair{a * c + x, a * c + x}; };
    return sum(lm::scan(body, tensor(0.0), tensor({1.0, 2.0, 3.0})).second);
  });
  CHECK(equal(f(tensor(2.0)), tensor(16.0)));
  CHECK(derivative_is(f, tensor(2.0), tensor(7.0)));
  CHECK(second_derivative_is(f, tensor(2.0), tensor(2.0)));
  CHECK(equal(lm::vmap(lm::jacfwd(f))(tensor({2.0, 0.0})), tensor({7.0, 3.0})));
  CHECK(equal(lm::jit(lm::vmap(lm::grad(f)))(tensor({2.0, 0.0})), tensor({7.0, 3.0})));
}

TEST_CASE("scan steps along a tree or counts, and stacks a tree") {
  const auto f = [](const Tensor& x) {
    const auto body = [](const Tensor& c, const std::pair<Tensor, Tensor>& row) {
      return std::pair{c + row.first, std::tuple{c * row.second, c > 1}};
    };
    const auto count = [](const Tensor& c, const Tensor& step) { return std::pair{c, step}; };
    return std::pair{lm::scan(body, tensor(1.0), std::pair{x, outer(x, lm::ones({2}))}), lm::scan(count, x, 3).second};
  };
  for (const auto& [scanned, steps] : {f(tensor({2.0, 3.0})), lm::jit(f)(tensor({2.0, 3.0}))}) {
    CHECK(equal(scanned.first, tensor(6.0)));
    CHECK(equal(std::get<0>(scanned.second), tensor({{2.0, 2.0}, {9.0, 9.0}})));
    CHECK(equal(std::get<1>(scanned.second), tensor({false, true})));
    CHECK(equal(steps, tensor({0, 1, 2})));
  }
  const auto [carry, ys] = f(lm::zeros({0})).first;
  CHECK(equal(carry, tensor(1.0)));
  CHECK(equal(std::get<0>(ys), lm::zeros({0, 2})));
}

TEST_CASE("what a scan stacks survives the inner loops of its later steps") {
  const auto waves = [](const Tensor& x) { return cos(outer(tensor({1.0, 2.0}), x)); };
  const auto inner = [](const Tensor& c, const Tensor& x) { return std::pair{sin(c * x), c * x}; };
  const auto step = [&](const Tensor& c, const Tensor& x) {
    const auto [last, ys] = lm::scan(inner, c, waves(x));
    return std::pair{last + sum(ys * waves(x), 0), c * x};
  };
  const auto gradient = lm::grad([&](const Tensor& x) {
    const auto [last, ys] = lm::scan(step, x, waves(x));
    return sum(last + sum(ys * waves(x), 0));
  });
  CHECK(near(lm::jit(gradient)(tensor({0.3, -0.7})), gradient(tensor({0.3, -0.7}))));
}

TEST_CASE("a step whose result is not selected adds no NaN") {
  const Function f = maybe_jit(GENERATE(false, true), [](const Tensor& w) {
    const Tensor xs = tensor({4.0, -1.0, 9.0});
    const auto body = [&](const Tensor& c, const Tensor& x) { return std::pair{c, sqrt(c * w * x)}; };
    return sum(where(xs > 0, lm::scan(body, w, xs).second, 0));
  });
  CHECK(derivative_is(f, tensor(2.0), tensor(5.0)));
  CHECK(second_derivative_is(f, tensor(2.0), tensor(0.0)));
}

TEST_CASE("loops refuse the same things eagerly and recorded") {
  const auto refuses = []<class E>(const E& wanted, const Function& f) {
    const Tensor x = tensor({1.0, 2.0});
    CHECK(throws<E>([&] { f(x); }, wanted.what()));
    CHECK(message_of<E>([&] { lm::jit(f)(x); }) == message_of<E>([&] { f(x); }));
    CHECK(message_of<E>([&] { lm::vmap(f)(lm::stack({x, x})); }) == message_of<E>([&] { f(x); }));
  };
  const auto add = [](const Tensor& c, const auto& x) { return std::pair{c + lm::tree_leaves(x)[0], lm::none}; };
  const auto positive = [](const Tensor& c) { return all(c > 0); };
  refuses(lm::ShapeError("scan: the new carry is float64[2], but it must be like the initial one, float64[]"),
          [&](const Tensor& x) { return lm::scan(add, x[0], outer(x, x)).first; });
  refuses(lm::DTypeError("scan: the new carry is float64[], but it must be like the initial one, int64[]"),
          [&](const Tensor& x) { return lm::scan(add, tensor(0), x).first; });
  refuses(lm::ShapeError("scan: the tensors in xs must have one length, got shapes [2] and [3]"),
          [&](const Tensor& x) { return lm::scan(add, x, std::pair{x, lm::ones({3})}).first; });
  refuses(lm::ShapeError("scan: a tensor in xs is 0-d"), [&](const Tensor& x) { return lm::scan(add, x, x[0]).first; });
  refuses(lm::ValueError("scan: xs holds no tensor"),
          [&](const Tensor& x) { return lm::scan(add, x, std::vector<Tensor>()).first; });
  refuses(lm::ValueError("scan: the length cannot be negative"),
          [&](const Tensor& x) { return lm::scan(add, x, -1).first; });
  refuses(lm::ValueError("while_loop: the new carry must have the structure of the initial one"), [&](const Tensor& x) {
    const auto test = [&](const std::vector<Tensor>& c) { return positive(c[0]); };
    return lm::while_loop(
        test, [](const std::vector<Tensor>& c) { return std::vector{c[0], c[0]}; }, std::vector{x})[0];
  });
  refuses(lm::ShapeError("while_loop: the new carry is float64[]"),
          [&](const Tensor& x) { return lm::while_loop(positive, [](const Tensor& c) { return c[0]; }, x); });
  refuses(lm::ShapeError("while_loop: the result of the test must have one element"),
          [](const Tensor& x) { return doubled_to_eight(x); });
  refuses(lm::DTypeError("while_loop: the result of the test must be bool"),
          [](const Tensor& x) { return lm::while_loop(same, same, x[0]); });
  refuses(lm::ValueError("while_loop: the test still holds after max_steps = 2 steps"),
          [](const Tensor& x) { return doubled_to_eight(x[0], {.max_steps = 2}); });
  refuses(lm::ValueError("while_loop: max_steps cannot be negative"),
          [](const Tensor& x) { return doubled_to_eight(x[0], {.max_steps = -1}); });
}

TEST_CASE("reverse mode through a while_loop needs no bound") {
  const Function unbounded = [](const Tensor& x) { return doubled_to_eight(x); };
  const Function bounded = [](const Tensor& x) { return doubled_to_eight(x, {.max_steps = 3}); };
  const Tensor x = tensor({1.0, 3.0, 9.0});
  CHECK(derivative_is(unbounded, x[1], tensor(4.0)));
  CHECK(equal(lm::jit(lm::vmap(lm::jacfwd(unbounded)))(x), tensor({8.0, 4.0, 1.0})));
  CHECK(equal(lm::linearize(lm::vmap(unbounded), x).second(x), tensor({8.0, 12.0, 9.0})));
  CHECK(equal(lm::vmap(lm::grad(bounded))(x), tensor({8.0, 4.0, 1.0})));
  CHECK(equal(lm::vmap(lm::grad(unbounded))(x), tensor({8.0, 4.0, 1.0})));
  CHECK(equal(lm::jit(lm::vmap(lm::grad(unbounded)))(lm::zeros({0})), lm::zeros({0})));
  CHECK(equal(lm::grad(lm::jit(unbounded))(x[0]), tensor(8.0)));
  CHECK(throws<lm::ValueError>([&] { lm::vmap(lm::grad(bounded))(x / 2); }, "still holds after max_steps = 3"));
  const Function too_long = [](const Tensor& t) { return doubled_to_eight(t, {.max_steps = 1000}); };
  CHECK(throws<lm::ValueError>([&] { lm::jit(lm::grad(too_long))(tensor(0.0)); }, "after max_steps = 1000"));

  // No derivative flows back through this loop: it only counts.
  const auto scaled = [&](const Tensor& t) { return t * floor(unbounded(t)); };
  CHECK(equal(lm::vmap(lm::grad(scaled))(x), tensor({8.0, 12.0, 9.0})));
}

TEST_CASE("reverse mode follows a while_loop over many blocks of steps, however high its bound") {
  const auto bound = GENERATE(std::optional<std::int64_t>(), std::int64_t{1} << 50);
  // x to the power n, a factor at a time.
  const auto power = [&](const Tensor& x, const Tensor& n) {
    using Carry = std::pair<Tensor, Tensor>;
    return sum(lm::while_loop([&](const Carry& c) { return c.second < n; },
                              [&](const Carry& c) { return Carry{c.first * x, c.second + 1}; },
                              Carry{ones_like(x), tensor(0)}, {bound})
                   .first);
  };
  const Tensor x = tensor(1.001);
  const auto slope = lm::jit(lm::grad(power));
  for (const int n : {0, 1, 256, 257, 700}) CHECK(near(slope(x, tensor(n)), n * pow(x, n - 1)));
  CHECK(slope.compilations() == 1);
  const Tensor wide = lm::linspace(0.5, 1.5, 10'000);  // Each step is a block of its own.
  CHECK(near(slope(wide, tensor(5)), 5 * pow(wide, 4)));

  const Tensor n = tensor({300, 0, 2});
  const auto each = [&](const auto& f) { return lm::vmap(f, {.in_dims = {lm::none, 0}}); };
  const auto total = [&](const Tensor& t) { return sum(each(power)(t, n)); };
  CHECK(near(lm::jit(each(lm::grad(power)))(x, n), n * pow(x, n - 1)));
  CHECK(near(lm::jit(each(lm::grad(lm::grad(power))))(x, n), n * (n - 1) * pow(x, n - 2)));
  CHECK(near(lm::jit(lm::hessian(total))(x), sum(n * (n - 1) * pow(x, n - 2))));
}

TEST_CASE("a kernel and exported C take the room for reverse mode from max_steps") {
  const auto slope = [](std::optional<std::int64_t> bound) {
    return lm::grad([=](const Tensor& x) { return doubled_to_eight(x, {bound}); });
  };
  const Tensor x = tensor(0x1p-97);
  const lm::Kernel kernel = lm::compile(slope(1000), x);
  CHECK(equal(kernel(std::vector{x})[0], tensor(0x1p100)));
  CHECK(kernel.plan().find("external") == std::string::npos);
  CHECK(equal(lm::compile_batched(slope(1000), x)(std::vector{tensor({1.0, 9.0})})[0], tensor({8.0, 1.0})));
  CHECK_NOTHROW(lm::export_c(slope(1000), "slope", x));
  CHECK(throws<lm::TransformError>([&] { lm::compile(slope(lm::none), x); }, "pass {.max_steps = n}"));
  CHECK(throws<lm::TransformError>([&] { lm::export_c(slope(lm::none), "slope", x); }, "pass {.max_steps = n}"));
}

TEST_CASE("reverse mode repeats no external call of a while_loop") {
  std::vector<double> seen;
  const auto slope = [note = noting(seen)](std::optional<std::int64_t> bound) {
    return lm::jit(lm::grad([=](const Tensor& x) {
      return lm::while_loop([](const Tensor& c) { return c < 8; },
                            [&](const Tensor& c) { return c * note(stop_gradient(c)); }, x, {bound});
    }));
  };
  CHECK(equal(slope(1000)(tensor(2.0)), tensor(8.0)));
  CHECK(seen == std::vector{2.0, 4.0});
  CHECK(throws<lm::TransformError>([&] { slope(lm::none)(tensor(2.0)); }, "pass {.max_steps = n}"));
}

TEST_CASE("a loop stops at its first failed check") {
  const Function f = [](const Tensor& x) {
    const auto body = [](const Tensor& c) { return lm::check(c < 5, "too far"), c + 1; };
    return lm::while_loop([](const Tensor& c) { return c > 0; }, body, x);
  };
  CHECK(throws<lm::ValueError>([&] { lm::jit(f)(tensor(1.0)); }, "too far"));
  CHECK(throws<lm::ValueError>([&] { lm::jit(lm::vmap(f))(tensor({-1.0, 1.0})); }, "too far"));
}

TEST_CASE("checkpoint computes again, but repeats no external call") {
  const bool is_jitted = GENERATE(false, true);
  std::vector<double> seen;
  const Function note = noting(seen);
  const Function f = lm::checkpoint([&](const Tensor& x) { return sin(x * note(stop_gradient(x))); });
  CHECK(near(maybe_jit(is_jitted, lm::grad(f))(tensor(2.0)), tensor(2 * std::cos(4.0))));
  CHECK(near(maybe_jit(is_jitted, lm::grad(lm::grad(f)))(tensor(3.0)), tensor(-9 * std::sin(9.0))));
  CHECK(seen == std::vector{2.0, 3.0});

  const auto count = [](const Function& g, std::string_view word) {
    const std::string text = lm::graph_of(lm::value_and_grad(g), tensor(1.0)).text();
    int found = 0;
    for (std::size_t at = text.find(word); at != std::string::npos; at = text.find(word, at + 1)) ++found;
    return found;
  };
  const Function checked = [](const Tensor& x) { return lm::check(x > 0, "positive"), exp(x); };
  CHECK(count(checked, "exp(") == 1);
  CHECK(count(lm::checkpoint(checked), "exp(") == 2);
  CHECK(count(lm::checkpoint(checked), "check{") == 1);
}

TEST_CASE("the gradient of deeply nested conds grows with their number") {
  const auto nested = [](int depth) {
    std::function<Tensor(const Tensor&)> f = [](const Tensor& x) { return sum(x); };
    for (int i = 0; i < depth; ++i)
      f = [f](const Tensor& x) {
        return lm::cond(x[0] < 1, [&] { return f(1.2 * sin(x)); }, [&] { return sum(x * x); });
      };
    return f;
  };
  const Tensor starts = tensor({{0.1, 0.5}, {1e-3, 2.0}, {3.0, 1.0}});
  const auto slopes = lm::grad(nested(20));
  const auto compiled = lm::jit(slopes);
  for (const Tensor& x : unbind(starts)) CHECK(near(compiled(x), slopes(x), 1e-12, 0));
  CHECK(near(lm::vmap(lm::hessian(nested(10)))(starts)[0], lm::hessian(nested(10))(starts[0]), 1e-12, 0));
  CHECK(near(lm::jit(lm::hessian(nested(10)))(starts[0]), lm::hessian(nested(10))(starts[0]), 1e-12, 0));
  const auto variables = [&](int depth) {
    return std::ranges::count(lm::graph_of(lm::grad(nested(depth)), starts[0]).text(), '%');
  };
  CHECK(variables(64) < 6 * variables(16));
}

TEST_CASE("chunks of loop gradients run on threads, with the results and the error of running in order") {
  const auto settled = [](const Tensor& x) {
    lm::check(x < 2, "too large");
    lm::check(x > 0, "too small");
    return lm::while_loop([](const Tensor& y) { return y < 3; }, [&](const Tensor& y) { return y + x * exp(-y / 9); },
                          x);
  };
  const auto slopes = lm::jit(lm::vmap(lm::grad(settled), {.chunk_size = 4}));
  const Tensor x = lm::linspace(0.1, 1.9, 43);
  const int threads = lm::num_threads();
  lm::set_num_threads(3);
  CHECK(near(slopes(x), lm::vmap(lm::grad(settled))(x)));
  const Tensor spoilt = lm::index_put(lm::index_put(x, {17}, -1), {30}, 5);
  CHECK(throws<lm::ValueError>([&] { slopes(spoilt); }, "too small"));
  CHECK(message_of<lm::ValueError>([&] { slopes(spoilt); }) ==
        message_of<lm::ValueError>([&] { lm::vmap(lm::grad(settled), {.chunk_size = 4})(spoilt); }));
  lm::set_num_threads(threads);
}
