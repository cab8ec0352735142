#include "lamina/real.hpp"
#include "lamina/transforms/branches.hpp"
#include "tests/support/printed.hpp"
#include "tests/support/testing.hpp"

namespace {

using lm::debug_nans;
using lm::grad;
using lm::jit;
using lm::vmap;
using Unary = std::function<Tensor(const Tensor&)>;

std::string line_here(int line) { return "debug_test.cpp:" + std::to_string(line); }

lm::IntList failed_example(const std::function<void()>& f) {
  try {
    f();
  } catch (const lm::Error& error) {
    return error.example();
  }
  return {-1};
}

// The ways to call a function of one number that leave its value and its derivatives alone.
std::vector<Unary> disguises_of(const Unary& f) {
  const auto in_scan = [=](const Tensor& x) {
    return lm::scan([&](const Tensor&, const Tensor&) { return std::pair{f(x), lm::none}; }, x, 1).first;
  };
  const auto in_cond = [=](const Tensor& x) { return lm::cond(x < 50, f, lm::sin, x); };
  const auto in_while = [=](const Tensor& x) {
    const auto step = [&](const std::pair<Tensor, Tensor>& c) { return std::pair{f(c.first), c.second + 1}; };
    return lm::while_loop([](const auto& c) { return c.second < 1; }, step, std::pair{x, tensor(0)}).first;
  };
  return {f, jit(f), lm::checkpoint(f), jit(in_scan), jit(in_cond), jit(in_while), [=](const Tensor& x) {
            return vmap(f)(unsqueeze(x, 0))[0];
          }};
}

constexpr int line_of_log = __LINE__ + 2;
Tensor bad_value(const Tensor& x) {
  const Tensor y = log(x - 2);
  return sqrt(x - 3) + y;
}

constexpr int line_of_product = __LINE__ + 2;
Tensor bad_slope(const Tensor& x) {
  const Tensor y = x * x;
  return 2 * sqrt(y);
}

Tensor positive(const Tensor& x) {
  lm::check(x > 0, "not positive");
  return x;
}

}  // namespace

TEST_CASE("debug_nans names the first op that makes a NaN, its operands and its line") {
  const std::string message = message_of<lm::ValueError>([] { debug_nans(bad_value)(tensor({5.0, 1.5})); });
  CHECK(message.starts_with("debug_nans: log(float64[2]) made a NaN of -0.5 at "));
  CHECK(message.ends_with(line_here(line_of_log)));
  CHECK(throws<lm::ValueError>([] { debug_nans([](const Tensor& x) { return x / 0; })(tensor(0.0)); },
                               "div(float64[], 0) made a NaN of 0"));
  CHECK(throws<lm::ValueError>([] { debug_nans([] { return lm::softmax(tensor({-inf, -inf}), 0); })(); },
                               "softmax(float64[2])"));
  CHECK(throws<lm::ValueError>([] { debug_nans([] { lm::log(tensor(-1.0)).item<double>(); })(); }, "log("));
  const auto foreign = lm::external([](const Tensor&) { return tensor(not_a_number); }, tensor(0.0));
  CHECK(throws<lm::ValueError>([&] { jit(debug_nans(foreign))(tensor(0.0)); }, "external(float64[])"));

  const Tensor x = tensor(1.0);
  for (const Unary& f : disguises_of(bad_value))
    for (const Unary& watched : std::vector<Unary>{debug_nans(f), debug_nans(grad(f))})
      CHECK(throws<lm::ValueError>([&] { watched(x); }, "log(float64[]) made a NaN of -1"));
  for (const Unary& f : disguises_of(debug_nans(bad_value)))
    for (const Unary& outer : std::vector<Unary>{f, lm::jacfwd(f)})
      CHECK(throws<lm::ValueError>([&] { outer(x); }, line_here(line_of_log)));
  CHECK(throws<lm::ValueError>([&] { lm::compile(debug_nans(bad_value), x)(x); }, line_here(line_of_log)));
  CHECK(failed_example([] { jit(vmap(debug_nans(bad_value)))(tensor({5.0, 4.0, 1.0})); }) == lm::IntList{2});
}

TEST_CASE("debug_nans finds a NaN in a derivative, taken inside or outside") {
  const Tensor zero = tensor(0.0);
  const auto check_modes = [&](const Unary& reverse, const Unary& forward) {
    const std::string message = message_of<lm::ValueError>([&] { reverse(zero); });
    CHECK(message.starts_with("debug_nans: the derivative of mul(float64[], float64[]) made a NaN at "));
    CHECK(message.ends_with(line_here(line_of_product)));
    CHECK(throws<lm::ValueError>([&] { forward(zero); }, "the derivative of sqrt(float64[])"));
    CHECK(near(reverse(tensor(-3.0)), tensor(-2.0)));
    CHECK(near(forward(tensor(-3.0)), tensor(-2.0)));
  };
  for (const Unary& f : disguises_of(bad_slope)) check_modes(debug_nans(grad(f)), debug_nans(lm::jacfwd(f)));
  for (const Unary& f : disguises_of(debug_nans(bad_slope))) check_modes(grad(f), lm::jacfwd(f));
  check_modes(jit(grad(debug_nans(bad_slope))), jit(lm::jacfwd(debug_nans(bad_slope))));

  const auto second = debug_nans([](const Tensor& x) { return sum(pow(x * x, 1.5)); });
  CHECK(equal(grad(second)(lm::zeros({2})), lm::zeros({2})));
  CHECK(throws<lm::ValueError>([&] { lm::hessian(second)(lm::zeros({2})); }, "the derivative of"));
}

TEST_CASE("debug_nans passes over a NaN that was given, or that nothing depends on") {
  const Tensor data = tensor({1.0, not_a_number});
  const auto misfit = [&](const Tensor& x) { return sum(where(isnan(data), 0, square(x - data))); };
  for (const Unary& slope : std::vector<Unary>{grad(debug_nans(misfit)), lm::jacfwd(debug_nans(misfit))})
    CHECK(equal(slope(tensor(3.0)), tensor(4.0)));
  CHECK(throws<lm::ValueError>([&] { debug_nans(lm::log)(-data); }, "made a NaN of -1"));

  const auto guarded = [](const Tensor& x) { return lm::cond(x > 0, lm::sqrt, lm::neg, x); };
  const Tensor both = tensor({4.0, -4.0});
  CHECK(equal(jit(vmap(grad(debug_nans(guarded))))(both), tensor({0.25, -1.0})));
  CHECK(equal(lm::jvp(vmap(debug_nans(guarded)), both, lm::ones({2})).second, tensor({0.25, -1.0})));
  CHECK(equal(lm::jacfwd(debug_nans(lm::sqrt))(tensor({0.0, 4.0})), tensor({{inf, 0.0}, {0.0, 0.25}})));

  const auto squared_norm = [](const Tensor& x) { return lm::linalg::vector_norm(x) * lm::linalg::vector_norm(x); };
  CHECK(near(lm::hessian(debug_nans(squared_norm))(lm::zeros({2})), 2 * lm::eye(2)));
  const auto hencky = [](const Tensor& a) { return sum(square(log(lm::linalg::svdvals(a)))); };
  CHECK(near(lm::hessian(debug_nans(hencky))(lm::eye(2)), lm::hessian(hencky)(lm::eye(2))));
  const auto coupled = debug_nans([](const Tensor& x) { return sin(x) * roll(x, 1, 0); });
  const Tensor x = lm::linspace(1, 2, 30);
  CHECK(lm::sparse_jacobian(coupled, x).values(x).numel() == 60);
  CHECK(near(jit(lm::jacobian(coupled))(x), lm::jacrev(coupled)(x)));
}

TEST_CASE("debug_nans follows scalar code") {
  const int line = __LINE__ + 4;
  const auto angle = [](const Tensor& x) {
    const std::vector<lm::Real> p = lm::unpack(x);
    const lm::Real length = sqrt(p[0] * p[0] + p[1] * p[1]);
    return acos(p[0] / length).tensor();
  };
  for (const Unary& f : std::vector<Unary>{debug_nans(angle), grad(debug_nans(angle)), jit(debug_nans(grad(angle)))}) {
    CHECK(throws<lm::ValueError>([&] { f(lm::zeros({2})); }, "div(float64[], float64[]) made a NaN of 0"));
    CHECK(throws<lm::ValueError>([&] { f(lm::zeros({2})); }, line_here(line)));
  }
  CHECK(near(grad(debug_nans(angle))(tensor({3.0, 4.0})), grad(angle)(tensor({3.0, 4.0}))));

  const auto piecewise = [](const Tensor& x) {
    const lm::Real a(x);
    return (a > 1 ? log(a - 2) : a * a).tensor();
  };
  for (const Unary& f : std::vector<Unary>{debug_nans(lm::branches(piecewise)), lm::branches(debug_nans(piecewise))}) {
    CHECK(equal(jit(vmap(grad(f)))(tensor({0.5, 3.0})), tensor({1.0, 1.0})));
    CHECK(throws<lm::ValueError>([&] { vmap(f)(tensor({0.5, 1.5})); }, "log(float64[]) made a NaN of -0.5"));
  }
  const auto length = [](const Tensor& x) { return lm::detail::euclidean_norm(lm::unpack(x)).tensor(); };
  CHECK(equal(debug_nans(length)(lm::zeros({3})), tensor(0.0)));
}

TEST_CASE("an error has the index of its example in each vmap") {
  const Tensor x = index_put(lm::ones({3, 7}), {2, 5}, -1);
  CHECK(failed_example([] { positive(tensor(-1.0)); }).empty());
  CHECK(failed_example([&] { vmap(lm::linalg::inv)(x); }).empty());
  for (const Unary& f : disguises_of(positive)) {
    const auto row = [&](const Tensor& r) { return sum(r); };
    for (const auto& [outer, inner] :
         {std::pair<lm::VmapOptions, lm::VmapOptions>{}, {{.chunk_size = 1}, {.chunk_size = 2}}}) {
      const Unary nested = vmap([&, options = inner](const Tensor& r) { return row(vmap(f, options)(r)); }, outer);
      lm::IntList want{2, 5};
      if (failed_example([&] { f(tensor(-1.0)); }).size() == 1) want.push_back(0);
      for (const Unary& g : std::vector<Unary>{nested, jit(nested), lm::jacfwd(nested)})
        CHECK(failed_example([&] { g(x); }) == want);
    }
  }
  CHECK(message_of<lm::ValueError>([&] { vmap(positive, {.chunk_size = 2})(x[2]); }) == "not positive");
  CHECK(message_of<lm::IndexError>([&] {
          vmap([&](const Tensor& i) { return x[i]; }, {.chunk_size = 1})(tensor({0, 4}));
        }) == message_of<lm::IndexError>([&] { x[tensor(4)]; }));

  // Examples that share the check all fail it, so the first does.
  for (const Unary& f : std::vector<Unary>{positive, jit(positive)}) {
    const auto by_inner = [&](const Tensor& a) { return vmap([&](const Tensor& b) { return a + f(b); })(x[2]); };
    const auto by_outer = [&](const Tensor& a) { return vmap([&](const Tensor& b) { return f(a) + b; })(x[0]); };
    CHECK(failed_example([&] { vmap(by_inner)(x[0]); }) == lm::IntList{0, 5});
    CHECK(failed_example([&] { jit(vmap(by_outer))(x[2]); }) == lm::IntList{5, 0});
    CHECK(failed_example([&] { vmap(by_outer)(x[2]); }) == lm::IntList{5, 0});
  }
  const Tensor many = index_put(lm::ones({1000, 7}), {777, 3}, 0);
  CHECK(failed_example([&] { lm::compile_batched(vmap(positive), x[0])(many); }) == lm::IntList{777, 3});
}

TEST_CASE("print writes when the code runs, once for each example") {
  const Unary noisy = [](const Tensor& x) {
    lm::print("x = {}", x);
    return x * x;
  };
  for (const Unary& f : disguises_of(noisy)) {
    for (const Unary& g : std::vector<Unary>{f, grad(f), jit(lm::hessian(f))})
      CHECK(printed_by([&] { g(tensor(3.0)), g(tensor(4.0)); }) == "x = 3.0\nx = 4.0\n");
    CHECK(printed_by([&] { jit(vmap(f))(tensor({1.0, 2.0})); }) == "x = 1.0\nx = 2.0\n");
  }
  const auto if_positive = [&](const Tensor& x) { return lm::cond(x > 0, noisy, lm::neg, x); };
  CHECK(printed_by([&] { lm::compile_batched(if_positive, tensor(0.0))(tensor({-1.0, 2.0})); }) == "x = 2.0\n");
  CHECK(printed_by([&] { vmap(if_positive)(tensor({-1.0, 2.0})); }) == "x = 2.0\n");

  CHECK(printed_by([] { lm::print("{{{}}} {} {} {}%d", tensor({1, 2}), lm::Real(0.5), 7, "{}"); }) ==
        "{[1 2]} 0.5 7 {}%d\n");
  CHECK(throws<lm::ValueError>([] { lm::print("{} {}", 1); }, "has 2 {} for 1 values"));
  CHECK(throws<lm::ValueError>([] { lm::print("{:.3f}", 1); }, "lone brace"));
  CHECK(throws<lm::TransformError>([&] { lm::export_c(noisy, "f", tensor(0.0)); }, "print has no form in C"));
}

TEST_CASE("a message stays text in a graph") {
  const auto f = [](const Tensor& x) { return lm::check(x > 0, "a\"];\n&lt;\\N"), x; };
  CHECK(lm::graph_of(f, tensor(0.0)).graphviz().find(R"(\"a\\\"];\\x0a&amp;lt;\\\\N\")") != std::string::npos);
}
