#include <array>

#include "tests/support/derivatives.hpp"

using namespace lamina;

namespace {

// The first three derivatives of a function at a point, from differences taken in arbitrary precision.
struct Point {
  const char* name;
  Function f;
  double t;
  std::array<double, 3> derivatives;
};

#define AT(expression, at, ...)                                                  \
  Point {                                                                        \
    #expression, [](const Tensor& t) { return expression; }, at, { __VA_ARGS__ } \
  }

void check_points(const std::vector<Point>& points, double atol) {
  for (const Point& point : points) {
    for (int order = 1; order <= 3; ++order) {
      INFO(point.name << " at " << point.t << ", order " << order);
      CHECK(derivative_is(point.f, tensor(point.t), tensor(point.derivatives[order - 1]), order, 1e-9, atol));
    }
  }
}

Function summed(const Function& f) {
  return [=](const Tensor& x) { return sum(f(x)); };
}

}  // namespace

// NOLINTBEGIN(modernize-use-std-numbers)
// clang-format off
TEST_CASE("three derivatives of each function, in every nesting of the modes") {
  check_points({
      AT(square(t), 0.3, 0.6, 2, 0),
      AT(sqrt(t), 0.3, 0.912870929175, -1.52145154863, 7.60725774313),
      AT(rsqrt(t), 0.3, -3.04290309725, 15.2145154863, -126.787629052),
      AT(exp(t), 0.3, 1.34985880758, 1.34985880758, 1.34985880758),
      AT(exp2(t), 0.3, 0.853364278972, 0.59150704396, 0.410001439802),
      AT(expm1(t), 0.3, 1.34985880758, 1.34985880758, 1.34985880758),
      AT(log(t), 0.3, 3.33333333333, -11.1111111111, 74.0740740741),
      AT(log2(t), 0.3, 4.80898346963, -16.0299448988, 106.866299325),
      AT(log10(t), 0.3, 1.44764827301, -4.82549424337, 32.1699616225),
      AT(log1p(t), 0.3, 0.769230769231, -0.591715976331, 0.910332271279),
      AT(sin(t), 0.3, 0.955336489126, -0.295520206661, -0.955336489126),
      AT(cos(t), 0.3, -0.295520206661, -0.955336489126, 0.295520206661),
      AT(tan(t), 0.3, 1.09568891532, 0.677872599609, 2.82044953367),
      AT(asin(t), 0.3, 1.04828483672, 0.345588407711, 1.49375209194),
      AT(acos(t), 0.3, -1.04828483672, -0.345588407711, -1.49375209194),
      AT(atan(t), 0.3, 0.917431192661, -0.50500799596, -1.12738788089),
      AT(sinh(t), 0.3, 1.04533851413, 0.304520293447, 1.04533851413),
      AT(cosh(t), 0.3, 0.304520293447, 1.04533851413, 0.304520293447),
      AT(tanh(t), 0.3, 0.915136961827, -0.533181878201, -1.3643061061),
      AT(asinh(t), 0.3, 0.957826285221, -0.263621913364, -0.661070241462),
      AT(atanh(t), 0.3, 1.0989010989, 0.7245501751, 3.37061803068),
      AT(sigmoid(t), 0.3, 0.244458311691, -0.0363961839556, -0.114100885237),
      AT(erf(t), 0.3, 1.03126090962, -0.618756545771, -1.69126789178),
      AT(erfc(t), 0.3, -1.03126090962, 0.618756545771, 1.69126789178),
      AT(erfinv(t), 0.3, 0.954520358841, 0.496486526011, 2.25583180239),
      AT(lgamma(t), 0.3, -3.5025242222, 12.2453645461, -75.2725365887),
      AT(digamma(t), 0.3, 12.2453645461, -75.2725365887, 743.141764655),
      AT(sinc(t), 0.3, -0.902028130139, -2.45848528627, 5.24749315292),
      AT(logit(t), 0.3, 4.7619047619, -9.07029478458, 79.9049778642),
      AT(nn::silu(t), 0.3, 0.647780010319, 0.477997768195, -0.143418817438),
      AT(nn::gelu(t), 0.3, 0.732327766827, 0.72845072753, -0.447367907535),
      AT(nn::softplus(t), 0.3, 0.574442516812, 0.244458311691, -0.0363961839556),
      AT(acosh(t), 1.3, 1.20385853086, -2.26813926104, 11.0751950539),
      AT(sinc(t), 2.7, -0.253023084855, -0.753909509796, 2.98627275641),
      AT(polygamma(2, t), -1.3, 768.720657199, 9738.29885402, 165659.242997),
      AT(nn::elu(t), -0.3, 0.740818220682, 0.740818220682, 0.740818220682),
      AT(nn::gelu(t, "tanh"), -0.7, 0.0236427813439, 0.470862926845, 0.766262335509),
      AT(pow(t, sin(t)), 0.3, -0.115693636058, 2.43002256511, -9.43614845125),
      AT(pow(t, -3), -0.7, -12.4947938359, -71.3988219194, -509.991585139),
      AT(pow(t, 0.5), 0.3, 0.912870929175, -1.52145154863, 7.60725774313),
      AT(atan2(t, cos(t)), 2.1, 0.280370874323, -0.532083245981, 0.480991745218),
      AT(hypot(t, exp(t)), -0.3, 0.311303696653, 2.50321669028, -0.178334748621),
      AT(logaddexp(t, t * t), 0.3, 0.82092316383, 0.934946402067, -0.595088851902),
      AT(xlogy(t, cos(t)), 0.3, -0.138492530809, -0.947379173816, -3.49042852585),
      AT(sin(t) / t, 0.3, -0.0991028880406, -0.324381435267, 0.0593593889165),
      AT(lerp(sin(t), cos(t), t), 0.5, 0.597235534929, -3.39252025124, -1.3935495815),
  }, 1e-12);
}

TEST_CASE("smooth points where a textbook formula divides by zero") {
  check_points({
      AT(sinc(t), 0, 0, -3.2898681337, 0),
      AT(sinc(t), 1e-9, -3.2898681337e-09, -3.2898681337, 1.94818182068e-08),
      AT(sinc(t), 1, -1, 2, 3.86960440109),
      AT(pow(t, 3), 0, 0, 0, 6),
      AT(pow(t, 10), 0, 0, 0, 0),
      AT(pow(0.5 + t, t), 0, -0.69314718056, 4.48045301392, -20.6507908187),
      AT(pow(2 + t, 1 + t), 0, 2.38629436112, 4.34720038896, 7.76629142909),
      AT(xlogy(t, 2 + t), 0, 0.69314718056, 1, -0.75),
      AT(atan2(t, 1 + t), 0, 1, -2, 4),
      AT(atan2(1 + t, t), 0, -1, 2, -4),
      AT(hypot(t, 1 + t), 0, 1, 1, -3),
      AT(logaddexp(t, 0), 0, 0.5, 0.25, 0),
      AT(logaddexp(t, -t), 0, 0, 1, 0),
      AT(asinh(t), 0, 1, 0, -1),
      AT(atan(t), 0, 1, 0, -2),
      AT(erfinv(t), 0, 0.886226925453, 0, 1.39208199921),
      AT(tanh(t), 0, 1, 0, -2),
      AT(nn::softplus(t), 0, 0.5, 0.25, 0),
      AT(nn::silu(t), 0, 0.5, 0.5, 0),
  }, 1e-12);
}

TEST_CASE("derivatives keep their relative accuracy at extreme magnitudes") {
  check_points({
      AT(tanh(t), 30, 3.50260430508e-26, -7.00520861016e-26, 1.40104172203e-25),
      AT(tanh(t), -800, 0, 0, 0),
      AT(tanh(t), 1e-20, 1, -2e-20, -2),
      AT(sigmoid(t), 60, 8.7565107627e-27, -8.7565107627e-27, 8.7565107627e-27),
      AT(sigmoid(t), -700, 9.85967654376e-305, 9.85967654376e-305, 9.85967654376e-305),
      AT(expm1(t), -60, 8.7565107627e-27, 8.7565107627e-27, 8.7565107627e-27),
      AT(asin(t), 1e-20, 1, 1e-20, 1),
      AT(asin(t), 0.9999999999, 70710.6751951, 3.53553346705e+14, 5.30329976186e+24),
      AT(atanh(t), -0.9999999999, 4999999586.55, -4.9999991726e+19, 9.99999751779e+29),
      AT(atan(t), 1e60, 1e-120, -2e-180, 6e-240),
      AT(atan(t), 1e308, 0, 0, 0),
      AT(asinh(t), -1e200, 1e-200, 0, 0),
      AT(acosh(t), 1e200, 1e-200, 0, 0),
      AT(acosh(t), 1.0000000001, 70710.6751916, -3.53553346722e+14, 5.30329976195e+24),
      AT(erf(t), 20, 2.16103747439e-174, -8.64414989755e-173, 3.45333788407e-171),
      AT(log10(t), 1e305, 4.34294481903e-306, 0, 0),
      AT(1e300 / t, 1e200, -1e-100, 2e-300, 0),
      AT(1e-300 / t, 1e-200, -1e+100, 2e+300, -inf),
      AT(atan2(t, 1e200), 2e200, 2e-201, 0, 0),
      AT(atan2(1e-100, t), 2e-100, -2e+99, 1.6e+199, -1.76e+299),
      AT(hypot(t, 1e200), 1e200, 0.707106781187, 3.53553390593e-201, 0),
      AT(hypot(t, 1e-100), 1e-100, 0.707106781187, 3.53553390593e+99, -5.3033008589e+199),
      AT(logaddexp(t, 0), 800, 1, 0, 0),
      AT(logaddexp(t, 0), -800, 0, 0, 0),
      AT(logaddexp(t, 0), 60, 1, 8.7565107627e-27, -8.7565107627e-27),
      AT(pow(t, -2), 1e200, 0, 0, 0),
      AT(pow(t, 1.5), 1e200, 1.5e+100, 7.5e-101, -3.75e-301),
      AT(digamma(t), 1e200, 1e-200, 0, 0),
  }, 1e-307);
}
// clang-format on
// NOLINTEND(modernize-use-std-numbers)

TEST_CASE("functions that level off have zero derivatives far out") {
  const Function softplus = [](const Tensor& t) { return logaddexp(t, 0); };
  for (int order = 1; order <= 3; ++order) {
    for (const double t : {-1e300, 1.7e308, -inf})
      for (const Function& f : std::vector<Function>{lm::tanh, lm::sigmoid, lm::erf, lm::erfc, lm::atan})
        CHECK(derivative_is(f, tensor(t), tensor(0.0), order));
    CHECK(derivative_is(softplus, tensor(-inf), tensor(0.0), order));
  }
  const Function gelu = [](const Tensor& t) { return nn::gelu(t, "tanh"); };
  CHECK(derivative_is(summed(gelu), tensor({-1e200, 1e200}), tensor({0.0, 1.0})));
}

TEST_CASE("a polynomial written with pow is smooth at 0") {
  const Tensor weights = tensor({5.0, 4, 3, 2});
  const Tensor exponents = tensor({0.0, 1, 2, 3});
  const Function plain = [&](const Tensor& t) { return sum(weights * pow(t, exponents)); };
  const Function batched = [&](const Tensor& t) {
    return sum(weights * vmap([&](const Tensor& exponent) { return pow(t, exponent); })(exponents));
  };
  for (const Function& f : {plain, batched}) {
    for (const double t : {0.0, 1e-200}) {
      CHECK(derivative_is(f, tensor(t), tensor(4.0)));
      CHECK(derivative_is(f, tensor(t), tensor(6.0), 2));
      CHECK(derivative_is(f, tensor(t), tensor(12.0), 3));
    }
  }
  const Function both = [](const Tensor& x) { return pow(x[0], x[1]); };
  CHECK(second_derivative_is(both, tensor({0.0, 2.0}), tensor({{2.0, 0}, {0, 0}})));
}

TEST_CASE("second derivatives of xlogy and pow do not pass through an inverse square") {
  const Tensor tiny = tensor(1e-200);
  CHECK(derivative_holds_everywhere([](const Tensor& p) { return xlogy(p, p); }, tiny, tensor(1e200), 2));
  CHECK(derivative_holds_everywhere([](const Tensor& y) { return xlogy(0, y); }, tiny, tensor(0.0), 2));
  CHECK(derivative_holds_everywhere([](const Tensor& y) { return pow(y, 1e-200); }, tiny, tensor(-1e200), 2));
  CHECK(derivative_holds_everywhere([](const Tensor& y) { return pow(y, y); }, tiny, tensor(1e200), 2));
  CHECK(derivative_holds_everywhere([](const Tensor& y) { return xlogy(1e200, y); }, 1 / tiny, -tiny, 2, 1e-7, 0));
}

TEST_CASE("the mixed derivative of pow at base 0 is not finite up to exponent 1") {
  const auto by_base = [](const Tensor& a, const Tensor& b) {
    return jacfwd([&](const Tensor& t) { return pow(t, b); })(a);
  };
  const auto by_exponent = [](const Tensor& a, const Tensor& b) {
    return jacfwd([&](const Tensor& t) { return pow(a, t); })(b);
  };
  for (const double b : {0.5, 1.0}) {
    CHECK(!isfinite(grad<1>(by_base)(tensor(0.0), tensor(b))).item<bool>());
    CHECK(!isfinite(grad<0>(by_exponent)(tensor(0.0), tensor(b))).item<bool>());
    CHECK(equal(by_exponent(tensor(0.0), tensor(b)), tensor(0.0)));
  }
}

TEST_CASE("a derivative has the dtype of its argument") {
  const Function f = [](const Tensor& x) { return x[0] * 0.5 + 1.0; };
  CHECK(derivative_is(f, tensor({1.0F, 2.0F}), tensor({0.5F, 0.0F})));
  CHECK(equal(grad([](const Tensor& x) { return square(x.to(float64)); })(tensor(3.0F)), tensor(6.0F)));
}

TEST_CASE("an impossible path adds nothing to logaddexp") {
  const Function f = [](const Tensor& x) { return logaddexp(logaddexp(x[0], x[1]), x[2]); };
  CHECK(derivative_is(f, tensor({-inf, -inf, 1.0}), tensor({0.0, 0, 1})));
  CHECK(derivative_is(f, tensor({-inf, -inf, -inf}), zeros({3})));
  CHECK(second_derivative_is(f, tensor({-inf, -inf, 1.0}), zeros({3, 3})));
}

TEST_CASE("an unselected branch adds nothing, but a zero value is not special") {
  const Function guarded = summed([](const Tensor& x) { return where(x > 0, sqrt(x), 2 * x); });
  CHECK(derivative_is(guarded, tensor({-1.0, 0, 4}), tensor({2, 2, 0.25})));
  CHECK(second_derivative_is(guarded, tensor({-1.0, 0, 4}), diag(tensor({0, 0, -0.03125}))));

  for (const Function& f : std::vector<Function>{[](const Tensor& x) { return maximum(sqrt(x), 1); },
                                                 [](const Tensor& x) { return clamp(log(x), -5); },
                                                 [](const Tensor& x) { return nan_to_num(1 / x); }}) {
    CHECK(derivative_is(f, tensor(0.0), tensor(0.0)));
    CHECK(second_derivative_is(f, tensor(0.0), tensor(0.0)));
  }
  CHECK(equal(grad([](const Tensor& x) { return sqrt(nn::relu(x)); })(tensor(-1.0)), tensor(0.0)));
  CHECK(derivative_is([](const Tensor& x) { return square(sqrt(x)); }, tensor(0.0), tensor(not_a_number)));

  const Function valley = [](const Tensor& x) { return pow(2 - x[0], 2.) + 10 * pow(x[1] - pow(x[0], 2.), 2.); };
  CHECK(second_derivative_is(valley, tensor({2.0, 4.0}), tensor({{322.0, -80}, {-80, 20}})));
}

TEST_CASE("a guarded Rodrigues formula has two derivatives at zero rotation") {
  const Tensor p = tensor({1.0, 2, 3});
  const Function rotate = [&](const Tensor& w) {
    const Tensor angle = sqrt(sum(w * w));
    const Tensor axis = w / angle;
    const Tensor rotated =
        p * cos(angle) + linalg::cross(axis, p) * sin(angle) + axis * dot(axis, p) * (1 - cos(angle));
    return where(sum(w * w) > 0, rotated, p + linalg::cross(w, p));
  };
  CHECK(derivative_is(rotate, zeros({3}), tensor({{0.0, 3, -2}, {-3, 0, 1}, {2, -1, 0}})));
  CHECK(second_derivative_is(rotate, zeros({3}), zeros({3, 3, 3})));
}

TEST_CASE("the conventions at kinks and ties") {
  const Tensor x = tensor({-1.0, 0, 0.5, 1, 2});
  const auto slopes_are = [&](const Function& f, const Tensor& want) { return derivative_is(summed(f), x, want); };
  CHECK(slopes_are([](const Tensor& t) { return clamp(t, 0, 1); }, tensor({0.0, 1, 1, 1, 0})));
  CHECK(slopes_are([&](const Tensor& t) { return clamp(ones_like(x), t); }, tensor({0.0, 0, 0, 0, 1})));
  CHECK(slopes_are([](const Tensor& t) { return clamp(t, 1, 1); }, zeros({5})));
  CHECK(slopes_are([&](const Tensor& t) { return clamp(t, x, ones_like(x)); }, tensor({1.0, 1, 1, 0, 0})));
  CHECK(slopes_are([](const Tensor& t) { return maximum(t, 1); }, tensor({0, 0, 0, 0.5, 1})));
  CHECK(slopes_are([](const Tensor& t) { return minimum(t, t); }, ones({5})));
  CHECK(slopes_are(lm::abs, tensor({-1.0, 0, 1, 1, 1})));
  CHECK(slopes_are([](const Tensor& t) { return hypot(t, 0); }, tensor({-1.0, 0, 1, 1, 1})));
  CHECK(slopes_are([](const Tensor& t) { return copysign(t, -3); }, tensor({1.0, 0, -1, -1, -1})));
  CHECK(slopes_are([](const Tensor& t) { return atan2(0, t) + floor(t) + sign(t); }, zeros({5})));
  CHECK(slopes_are([](const Tensor& t) { return remainder(-2.25, t + 2); }, tensor({3.0, 2, 1, 1, 1})));
  CHECK(slopes_are(nn::relu, tensor({0.0, 0, 1, 1, 1})));
  CHECK(slopes_are([](const Tensor& t) { return nn::leaky_relu(t, 0.25); }, tensor({0.25, 0.25, 1, 1, 1})));
  CHECK(second_derivative_is([](const Tensor& t) { return t * stop_gradient(t); }, tensor(3.0), tensor(0.0)));
}
