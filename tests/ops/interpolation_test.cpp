#include "lamina/real.hpp"
#include "lamina/transforms/branches.hpp"
#include "tests/support/derivatives.hpp"

using lm::Real;

namespace {

const std::vector<double> abscissae{-1, 1, 2};
const std::vector<double> ordinates{3, -1, 4};

// Widths that differ a hundredfold.
Tensor uneven_knots(std::int64_t count) {
  return cumsum(pow(100, lm::random::uniform(lm::random::key(count), {count})), 0) / (10 * count);
}

// The derivative of an elementwise function.
Function slope_of(const Function& f) {
  return [=](const Tensor& x) { return lm::jvp(f, x, ones_like(x)).second; };
}

}  // namespace

TEST_CASE("interp joins the points, and is constant beyond them") {
  const auto f = [](const Tensor& x) { return interp(x, tensor(abscissae), tensor(ordinates)); };
  const Tensor x = tensor({-inf, -1.0, 0.5, 1.0, 2.0, 9.0});
  CHECK(holds_everywhere(f, x, tensor({3.0, 3.0, 0.0, -1.0, 4.0, 4.0}), 0, 0));
  CHECK(derivative_holds_everywhere([&](const Tensor& t) { return sum(f(t)); }, x, tensor({0.0, -2, -2, 5, 5, 0})));
  CHECK(equal(f(tensor(not_a_number)), tensor(not_a_number)));
  CHECK(equal(interp(x, tensor(abscissae), tensor(ordinates), -7, 7), tensor({-7.0, 3.0, 0.0, -1.0, 4.0, 7.0})));
  CHECK(equal(interp(tensor({0, 1, 2}), tensor({1}), tensor({5}), -7), tensor({-7.0, 5.0, 5.0})));
}

TEST_CASE("a value that is not finite spoils only its own intervals") {
  const Tensor x = tensor({0.0, 0.5, 1.0, 1.5, 2.0, 2.5});
  CHECK(equal(interp(x, lm::arange(4.0), tensor({1.0, -inf, 2.0, 4.0})), tensor({1.0, -inf, -inf, -inf, 2.0, 3.0})));
}

TEST_CASE("interpolation refuses bad tables") {
  const Tensor x = tensor(0.5);
  const Tensor three = tensor(ordinates);
  const auto with_knots = [&](const Tensor& xp) { return interp(x, xp, three); };
  CHECK(throws<lm::ValueError>([&] { with_knots(tensor({0.0, 1, 1})); }, "interp: xp must increase strictly, but 1"));
  CHECK(throws<lm::ValueError>([&] { lm::jit(with_knots)(tensor({0.0, 1, inf})); }, "xp must be finite, got inf"));
  CHECK(throws<lm::ShapeError>([&] { with_knots(lm::arange(2.0)); }, "fp must have the shape of xp"));
  CHECK(throws<lm::ShapeError>([&] { with_knots(lm::zeros({0})); }, "1 or more points"));
  CHECK(throws<lm::ValueError>([&] { cubic_spline(three, three); }, "cubic_spline: xp must increase strictly"));
  CHECK(throws<lm::ShapeError>([&] { cubic_spline(tensor({1}), tensor({1})); }, "2 or more points"));
  CHECK(throws<lm::ShapeError>([&] { cubic_spline(lm::arange(4), three); }, "each of the 4 points"));
  CHECK(throws<lm::ValueError>([&] { cubic_spline(lm::arange(3), three, "clamped"); }, "\"natural\", got \"clamped\""));
  CHECK(throws<lm::ShapeError>([&] { lm::CubicSpline{three, three}(x); }, "coefficients [4, n - 1, ...]"));
}

TEST_CASE("a not-a-knot spline reproduces a polynomial") {
  const std::int64_t count = GENERATE(2, 3, 4, 5, 9, 1000);
  const auto polynomial = [&](const Tensor& x) {
    return 1 - 2 * x + (count > 2 ? 3 : 0) * x * x - (count > 3 ? 0.5 : 0) * x * x * x;
  };
  const Tensor knots = uneven_knots(count);
  const Tensor x = lerp(knots[0], knots[-1], lm::linspace(-0.001, 1.001, 50));
  CHECK(near(cubic_spline(knots, polynomial(knots))(x), polynomial(x), 1e-10, 1e-10));
}

TEST_CASE("a spline passes through its points with two continuous derivatives") {
  const std::int64_t count = GENERATE(3, 4, 300);
  const bool is_natural = GENERATE(false, true);
  const Tensor knots = uneven_knots(count);
  const Tensor values = lm::random::normal(lm::random::key(1), {count, 2});
  const lm::CubicSpline spline = cubic_spline(knots, values, is_natural ? "natural" : "not-a-knot");
  CHECK(near(spline(knots), values, 1e-10, 1e-10));
  const Function slope = slope_of(spline);
  const Function curvature = slope_of(slope);
  const Tensor before = knots * (1 - 1e-15);
  CHECK(near(slope(before), slope(knots), 1e-8, 1e-8));
  CHECK(near(curvature(before), curvature(knots), 1e-7, 1e-5));
  const Function third = slope_of(curvature);
  if (is_natural) CHECK(near(curvature(lm::stack({knots[0], knots[-1]})), lm::zeros({2, 2}), 0, 1e-7));
  else CHECK(near(third(lm::stack({knots[0], knots[-2]})), third(lm::stack({knots[1], knots[-3]})), 1e-7, 1e-7));
}

TEST_CASE("a spline is a tree, and a function for transforms") {
  const lm::CubicSpline parabola = cubic_spline(lm::arange(4), square(lm::arange(4)));
  CHECK(near(lm::jit([](const lm::CubicSpline& s, const Tensor& x) { return s(x); })(parabola, tensor(1.5)),
             tensor(2.25)));
  CHECK(near(lm::vmap(lm::grad(parabola))(tensor({0.5, 4.0})), tensor({1.0, 8.0})));
}

TEST_CASE("scalar code interpolates without a branch") {
  const lm::CubicSpline parabola = cubic_spline(lm::arange(4), square(lm::arange(4)));
  const Function f = [&](const Tensor& point) {
    const std::vector<Real> p = unpack(point);
    const std::vector<Real> own{p[1], 0, 1};
    return lm::pack({interp(p[0], abscissae, ordinates), interp(2 * p[0], tensor(abscissae), tensor(ordinates), 0, 9),
                     interp(p[0], abscissae, own), interp(Real(0), abscissae, own), parabola(p[0] + p[1])});
  };
  const Tensor point = tensor({0.25, 2.0});
  CHECK(holds_everywhere(f, point, tensor({0.5, 0.0, 0.75, 1.0, 5.0625})));
  CHECK(derivative_holds_everywhere(f, point, tensor({-2, 0, -4, 0, -1, 0.375, 0, 0.5, 4.5, 4.5}, {5, 2})));
  CHECK(interp(Real(tensor(0.5F)), abscissae, ordinates).tensor().dtype() == lm::float32);

  const auto piecewise = lm::branches([&](const Tensor& x) {
    const Real t = x;
    return (t > 0 ? interp(t, abscissae, ordinates) : parabola(t)).tensor();
  });
  CHECK(near(lm::jit(lm::vmap(lm::grad(piecewise)))(tensor({-2.0, 1.5})), tensor({-4.0, 5.0})));
}
