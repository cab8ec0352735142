#include <algorithm>
#include <sstream>

#include "tests/support/scalar_code.hpp"

using lm::Bool;
using lm::Real;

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
}

TEST_CASE("Real reads and prints its value, and refuses a tensor of several") {
  CHECK(static_cast<int>(Real(tensor(2.75))) == 2);
  CHECK((std::ostringstream() << Real(tensor(2.5)) << ' ' << Real(3)).str() == "2.5 3");
  CHECK(equal(lm::pack(lm::unpack(lm::transpose(tensor({{1, 2}, {3, 4}}), 0, 1))), tensor({1.0, 3.0, 2.0, 4.0})));
  CHECK(throws<lm::ShapeError>([] { return Real(1) * lm::ones({3}); }, "Real: needs one element, got shape [3]"));
  CHECK(throws<lm::DTypeError>([] { return Bool(tensor(1.0)); }, "Bool: the condition must be bool"));
  CHECK(throws<lm::ValueError>([] { return lm::unpack(Tensor()); }, "undefined"));
}

TEST_CASE("lookup reads a table of numbers or of Reals without a branch") {
  const Doubles knots{0, 1, 4, 9};
  const Function line = [&](const Tensor& t) {
    const Real x = t;
    const Real cell = clamp(floor(x), 0, 2);
    const Real left = lm::lookup(knots, cell);
    return (left + (x - cell) * (lm::lookup(knots, cell + 1) - left)).tensor();
  };
  CHECK(holds_everywhere(line, tensor(1.5), tensor(2.5)));
  CHECK(holds_everywhere(line, tensor(2.25F), tensor(5.25F)));
  CHECK(derivative_holds_everywhere(line, tensor(2.5), tensor(5.0)));
  CHECK(equal(lm::jit(lm::vmap(lm::grad(line)))(tensor({-3.0, 1.0, 7.0})), tensor({1.0, 3.0, 5.0})));
  // Two reads of one element are merged only if they are of one table.
  const auto twice = [&](const Tensor& t) { return (lm::lookup(knots, t) * lm::lookup(Doubles(knots), t)).tensor(); };
  const std::string text = lm::graph_of([&](const Tensor& t) { return twice(t + 1); }, tensor(1.0)).text();
  CHECK(text.find("gather") == text.rfind("gather"));

  // The last element says which of the others to read. The root of one that is not read has no slope.
  const Function picked = [](const Tensor& t) {
    const Reals x = lm::unpack(t);
    return lm::lookup(Reals{sqrt(x[0]), x[1] * x[1], 7}, x[2]).tensor();
  };
  CHECK(derivative_holds_everywhere(picked, tensor({0.0, 3.0, 1.0}), tensor({0.0, 6.0, 0.0})));
  CHECK(holds_everywhere(picked, tensor({0.0, 3.0, 2.0}), tensor(7.0)));
}

TEST_CASE("a position that is not in the table is the same error in every mode") {
  const Function read = [](const Tensor& t) { return lm::lookup(Doubles{5, 6}, t).tensor(); };
  const Function in_batch = [&](const Tensor& t) { return lm::vmap(read)(lm::stack({tensor(0.0), t})); };
  for (const Function& f : {read, in_batch, Function(lm::jit(read)), Function(lm::grad(read))}) {
    CHECK(throws<lm::IndexError>([&] { f(tensor(2.0)); }, "lookup: position 2 is out of range for size 2"));
    CHECK(throws<lm::IndexError>([&] { f(tensor(-1.0)); }, "out of range"));
    CHECK(throws<lm::IndexError>([&] { f(tensor(not_a_number)); }, "out of range"));
    CHECK(throws<lm::ValueError>([&] { f(tensor(0.5)); }, "position 0.5 is not a whole number"));
  }
  CHECK(throws<lm::IndexError>([] { lm::lookup(Reals(), 0); }, "for size 0"));
}
