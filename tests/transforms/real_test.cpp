#include <algorithm>
#include <sstream>

#include "tests/support/scalar_code.hpp"

using lm::Bool;
using lm::Real;

namespace {

// A function of one Real that may branch, as a function of a tensor.
auto branching(const std::function<Real(Real)>& f, std::int64_t max_paths = 64) {
  return std::function<Tensor(const Tensor&)>(
      lm::branches([f](const Tensor& x) { return f(x).tensor(); }, {.max_paths = max_paths}));
}

Real root_or_double(const Real& x) { return x > 0 ? sqrt(x) : 2 * x; }

}  // namespace

TEST_CASE("the functions of Real are those of <cmath>, and none branches") {
  const auto all = []<class T>(const std::vector<T>& v) {
    using std::abs, std::min, std::max, std::clamp, std::hypot;
    const T& a = v[0];
    const T& b = v[1];
    T c = a;
    ((c += b) *= 3) /= a;
    c -= 0.5;
    // clang-format off
    return std::vector<T>{
        c, +a, -a, 1 - a, 2 / b, abs(a), fabs(b), min(a, b), max(a, b), fmin(a, b), fmax(a, 0.5), clamp(a, T(0), T(0.5)),
        copysign(a, b), floor(b), ceil(b), trunc(b), round(b), rint(b), fmod(b, a), fma(a, b, a), sqrt(b * b + 1),
        cbrt(b), pow(a, 3), pow(2, a), pow(a * a, b), hypot(a, b), hypot(a, b, T(2)), exp(a), exp2(a), expm1(a),
        log(a + 1), log2(a + 1), log10(a + 1), log1p(a), sin(a), cos(a), tan(a), asin(a), acos(a), atan(a), atan2(a, b),
        sinh(a), cosh(a), tanh(a), asinh(a), acosh(a + 3), atanh(a), erf(a), erfc(a), lgamma(a + 2),
        T(a < b), T(a <= 0), T(1 > b), T(a >= b), T(a == b), T(a != b), sin(T(2)) / T(3)};
    // clang-format on
  };
  check_like_doubles(all, {{0.3, 1.7}, {-0.6, -2.2}, {0.7, 0.2}});
}

TEST_CASE("Real follows C++ at halves, NaN and infinity") {
  for (const double x : {0.5, -0.5, 2.5, 0.49999999999999994, -0.0, 1e-310, 4503599627370497.0, -inf, not_a_number}) {
    for (const Real& real : {Real(x), Real(tensor(x))}) {
      INFO(x);
      CHECK(equal(lm::pack({round(real), fmin(real, 1), fmax(1, real), min(real, 1), max(1, real), fpclassify(real)}),
                  tensor(Doubles{std::round(x), std::fmin(x, 1), std::fmax(1, x), std::min(x, 1.0), std::max(1.0, x),
                                 static_cast<double>(std::fpclassify(x))})));
      CHECK(std::vector<bool>{isnan(real), isinf(real), isfinite(real), real != x, real >= x, !(real < 1)} ==
            std::vector<bool>{std::isnan(x), std::isinf(x), std::isfinite(x), std::isnan(x), !std::isnan(x), !(x < 1)});
    }
  }
}

TEST_CASE("at a kink, a function of Real follows one of its smooth pieces") {
  const Function softplus = [](const Tensor& t) {
    const Real x = t;
    return lm::pack({max(x, 0) + log1p(exp(-abs(x))), fmax(x, 0) + log1p(exp(-fabs(x)))});
  };
  CHECK(derivative_holds_everywhere(softplus, tensor(0.0), tensor({0.5, 0.5})));
  CHECK(second_derivative_is(softplus, tensor(0.0), tensor({0.25, 0.25})));

  const Function squares = [](const Tensor& t) {
    const Real x = t;
    return lm::pack({abs(x) * abs(x), pow(abs(x), 2), hypot(x, x, 1)});
  };
  CHECK(derivative_holds_everywhere(squares, tensor(0.0), tensor({2.0, 2.0, 2.0}), 2));

  const Function ties = [](const Tensor& t) {
    const Real x = t;
    return lm::pack({abs(x), abs(-x), max(x, 2 * x), min(x, 2 * x), fmax(x, 2 * x), fmin(x, 2 * x), clamp(x, 0, 1)});
  };
  CHECK(derivative_is(ties, tensor(0.0), lm::ones({7})));
}

TEST_CASE("Bools combine without a branch, whichever are constants") {
  const auto forms = [](bool x) { return std::vector{Bool(x), Bool(tensor(x)), !Bool(tensor(!x))}; };
  for (const bool p : {false, true})
    for (const bool q : {false, true})
      for (const Bool& a : forms(p))
        for (const Bool& b : forms(q))
          CHECK(equal(lm::pack({a & b, a | b, a ^ b, a & q, p | b, lm::where(a, 2, 3)}),
                      tensor({p && q, p || q, p != q, p && q, p || q, p ? 2 : 3}, lm::float64)));
  const auto inside = [](const Tensor& x) { return ((Real(x) > 0) & !(Real(x) > 2)).tensor(); };
  CHECK(equal(lm::vmap(inside)(tensor({-1.0, 1.0, 3.0})), tensor({false, true, false})));
}

TEST_CASE("a constant takes the dtype of what it meets") {
  const Real x = tensor({2.0F});
  CHECK(equal((x * 0.5 + Real(1) / 2).tensor(), tensor(1.5F)));
  CHECK(equal(lm::pack({1, x, lm::where(x > 0, 3, 4)}), tensor({1.0F, 2.0F, 3.0F})));
  CHECK(equal(lm::pack({Real(tensor(3)) / 2, Real()}), tensor({1.5, 0.0})));
  CHECK(equal(lm::pack(Reals()), lm::zeros({0})));
  const auto ramp = branching([](const Real& y) { return y < 0 ? 1 : y; });
  CHECK(equal(lm::vmap(ramp)(tensor({-1.0F, 2.0F})), tensor({1.0F, 2.0F})));
}

TEST_CASE("Real reads and prints its value, and refuses a tensor of several") {
  CHECK(static_cast<int>(Real(tensor(2.75))) == 2);
  CHECK((std::ostringstream() << Real(tensor(2.5)) << ' ' << Real(3)).str() == "2.5 3");
  CHECK(equal(lm::pack(lm::unpack(lm::transpose(tensor({{1, 2}, {3, 4}}), 0, 1))), tensor({1.0, 3.0, 2.0, 4.0})));
  CHECK(throws<lm::ShapeError>([] { return Real(1) * lm::ones({3}); }, "Real: needs one element, got shape [3]"));
  CHECK(throws<lm::DTypeError>([] { return Bool(tensor(1.0)); }, "Bool: the condition must be bool"));
  CHECK(throws<lm::ValueError>([] { return lm::unpack(Tensor()); }, "undefined"));
}

TEST_CASE("branches follows ifs, early returns and bounded loops") {
  const auto code = []<class T>(const std::vector<T>& v) -> std::vector<T> {
    T x = v[0];
    if (x < 0 && v[1] < 0) return {x * v[1], 7};
    for (int i = 0; i < 3 && x > 1; ++i) x = sqrt(x) - 0.25;
    return {x, std::max(v[1], T(0)) > 0 ? log(v[1]) : v[1] * x};
  };
  check_like_doubles(code, {{-1, -2}, {-1, 2}, {0.5, -3}, {1.2, 1}, {3, -1}, {900, 2}}, 64);
}

TEST_CASE("a path that is not taken adds no NaN") {
  const auto f = branching(root_or_double);
  const Tensor x = tensor({-1.0, 0.0, 4.0});
  const auto total = [&](const Tensor& y) { return lm::sum(lm::vmap(f)(y)); };
  CHECK(equal(lm::jit(lm::grad(total))(x), tensor({2.0, 2.0, 0.25})));
  CHECK(equal(lm::grad(lm::jit(total))(x), tensor({2.0, 2.0, 0.25})));
  const auto root_first = branching([](const Real& y) {
    const Real root = sqrt(y);
    return root > 1 ? root : y;
  });
  CHECK(equal(lm::vmap(lm::grad(root_first))(x), tensor({1.0, 1.0, 0.25})));
}

TEST_CASE("paths share their beginning, and a condition that is tested again does not fork again") {
  const auto f = branching(
      [](const Real& x) {
        Real y = erf(x);
        for (int i = 0; i < 20; ++i) y += exp(x) > 1 ? 1 : -1;
        return 1 < exp(x) ? y : -y;
      },
      2);
  CHECK(near(lm::vmap(f)(tensor({-1.0, 1.0})), tensor({20 + std::erf(1), 20 + std::erf(1)})));
  const std::string text = lm::graph_of(f, tensor(1.0)).text();
  CHECK(text.find("erf") == text.rfind("erf"));
  CHECK(text.find("cond") != std::string::npos);
}

TEST_CASE("where all conditions have values, the function runs once") {
  int runs = 0;
  const auto halve = branching([&](Real x) {
    ++runs;
    while (x > 1) x /= 2;
    return x;
  });
  CHECK(equal(lm::jacfwd(halve)(tensor(0x1p100)), tensor(0x1p-100)));
  CHECK(runs == 1);
  CHECK(throws<lm::TransformError>([&] { lm::jit(halve)(tensor(3.0)); }, "more than 64 paths"));
  CHECK(runs == 2);
}

TEST_CASE("too many paths is an error that names lm::where") {
  const Tensor x = tensor({0.5, 2.5});
  const auto count_below = [](int n) {
    return [n](const Real& y) {
      int count = 0;
      for (int i = 0; i < n; ++i) count += i < y ? 1 : 0;
      return Real(count);
    };
  };
  CHECK(equal(lm::vmap(branching(count_below(3), 8))(x), tensor({1.0, 3.0})));
  CHECK(throws<lm::TransformError>([&] { lm::vmap(branching(count_below(3), 7))(x); },
                                   "branches: there are more than 7"));
  CHECK(throws<lm::TransformError>([&] { lm::vmap(branching(count_below(50)))(x); }, "lm::where"));
  const auto stuck = [](Real y) {
    while (y > 5) y = +y;
    return y;
  };
  CHECK(throws<lm::TransformError>([&] { lm::vmap(branching(stuck))(x); }, "lm::while_loop"));
  const auto steps_to_reach = [](const Real& y) {
    int steps = 0;
    while (steps < 600 && steps < y) ++steps;
    return Real(steps);
  };
  CHECK(throws<lm::TransformError>([&] { lm::vmap(branching(steps_to_reach, 2000))(x); }, "forks more than 500 times"));
  CHECK(throws<lm::ValueError>([&] { branching(stuck, 0)(x[0]); }, "max_paths must be at least 1"));
}

TEST_CASE("a check or an exception counts only on the path that is taken") {
  const auto f = branching([](const Real& x) {
    if (x < 0) throw std::domain_error("x is negative");
    if (x < 10) return Real(tensor({5.0, 6.0})[x.tensor().to(lm::int64)]);
    lm::check(x.tensor() > 20, "x is in the gap");
    return x;
  });
  CHECK(equal(lm::vmap(f)(tensor({1.0, 30.0})), tensor({6.0, 30.0})));
  CHECK(equal(lm::jit(lm::vmap(lm::grad(f)))(tensor({1.0, 30.0})), tensor({0.0, 1.0})));
  CHECK(message_of<lm::ValueError>([&] { lm::jit(f)(tensor(-1.0)); }) == "x is negative");
  CHECK(message_of<lm::ValueError>([&] { lm::vmap(f)(tensor({1.0, 15.0})); }) == "x is in the gap");
  CHECK(message_of<lm::IndexError>([&] { lm::vmap(f)(tensor({30.0, 3.0})); }) ==
        message_of<lm::IndexError>([&] { f(tensor(3.0)); }));
  const auto always = branching([](const Real& x) -> Real { throw std::range_error(x > 0 ? "above" : "below"); });
  CHECK(message_of<std::range_error>([&] { lm::jit(always)(tensor(1.0)); }) == "above");
}

TEST_CASE("branches nests with itself, derivatives, loops and custom rules") {
  const Tensor x = tensor({-2.0, 4.0});
  const auto plain = [](const Tensor& y) { return root_or_double(y).tensor(); };
  CHECK(equal(lm::vmap(lm::branches(lm::grad(plain)))(x), tensor({2.0, 0.25})));

  const auto inner = branching(root_or_double, 2);
  const auto outer = branching([&](const Real& y) { return Real(inner(inner(y.tensor()))) > 0 ? y : -y; }, 2);
  CHECK(equal(lm::jit(lm::vmap(outer))(x), tensor({2.0, 4.0})));

  const auto step = [&](const Tensor& carry, const Tensor&) { return std::pair{inner(carry), lm::none}; };
  const auto twice = [&](const Tensor& y) { return lm::scan(step, y, 2).first; };
  CHECK(equal(lm::jit(lm::vmap(twice))(tensor({-2.0, 16.0})), tensor({-8.0, 2.0})));

  const auto rule = [](const auto& primals, const auto& tangents) {
    return std::pair{std::get<0>(primals), 5 * std::get<0>(tangents)};
  };
  const auto steep = lm::custom_jvp([](const Tensor& y) { return y; }, rule);
  const auto custom = branching([&](const Real& y) { return root_or_double(steep(y.tensor())); }, 2);
  CHECK(equal(lm::vmap(lm::grad(custom))(x), tensor({10.0, 1.25})));
}

TEST_CASE("a branch that cannot be followed says what to do") {
  const Tensor x = tensor({-2.0, 4.0});
  const auto plain = [](const Tensor& y) { return root_or_double(y).tensor(); };
  CHECK(throws<lm::TransformError>([&] { lm::vmap(plain)(x); }, "batched by vmap; wrap the function"));
  CHECK(throws<lm::TransformError>([&] { lm::jit(plain)(x[0]); }, "in lm::branches, or use lm::where"));
  CHECK(throws<lm::TransformError>([&] { lm::jit(lm::branches(lm::vmap(plain)))(x); }, "batched by vmap"));

  const auto shapes = [](const Tensor& y) { return Real(y) > 0 ? y : lm::stack({y, y}); };
  CHECK(throws<lm::TransformError>([&] { lm::vmap(lm::branches(shapes))(x); }, "float64[] on one path and float64[2]"));
  const auto flags = [](const Tensor& y) { return std::pair<Tensor, bool>(y, Real(y) > 0); };
  CHECK(throws<lm::TransformError>([&] { lm::jit(lm::branches(flags))(x[0]); }, "return that value as a tensor"));
  int runs = 0;
  const auto impure = branching([&](const Real& y) { return runs++ == 0 && y > 0 ? y : -y; });
  CHECK(throws<lm::TransformError>([&] { lm::vmap(impure)(x); }, "must be pure"));
}
