#include <algorithm>
#include <functional>
#include <iomanip>
#include <numbers>
#include <random>

#include "tests/support/testing.hpp"

// The kernels against libm in extended precision. CTest runs this once for each instruction set.
namespace {

using Wide = long double;
using Op = std::function<Tensor(const Tensor&)>;

// Special values, both sides of every range limit, and random numbers of every size.
template <std::floating_point T>
std::vector<T> samples(int random_count) {
  using Limits = std::numeric_limits<T>;
  std::vector<T> sizes{0, Limits::denorm_min(), Limits::min(), Limits::max(), Limits::infinity(), Limits::quiet_NaN()};
  for (const double size : {0.5, 1.0, 1.5, 2.0, 2.5, 3.0, 88.6, 89.3, 103.0, 709.7827, 710.4, 745.0, 0x1p23, 0x1p52}) {
    const auto x = static_cast<T>(size);
    sizes.insert(sizes.end(), {x, std::nextafter(x, T{0}), std::nextafter(x, Limits::infinity())});
  }
  std::mt19937_64 engine(1);
  std::uniform_real_distribution<T> unit;
  for (int i = 0; i < random_count; ++i) {
    const int exponent = static_cast<int>(engine() % (2 * Limits::max_exponent + 20)) - Limits::max_exponent - 20;
    const T x = unit(engine);
    sizes.insert(sizes.end(), {x, 4 * unit(engine), 30 * unit(engine), std::ldexp(x, exponent), std::exp(60 * x - 30),
                               1 - std::exp(-37 * x)});
  }
  std::vector<T> values;
  for (const T size : sizes) values.insert(values.end(), {size, -size});
  return values;
}

// In units of the last place of max(|want|, floor). A wrong NaN, infinity or sign of zero is infinitely far off.
template <std::floating_point T>
double error_of(T got, Wide want, Wide floor = 0) {
  const auto rounded = static_cast<T>(want);
  if (std::isnan(rounded)) return std::isnan(got) ? 0 : inf;
  if (std::isinf(rounded) || (want == 0 && floor == 0))
    return got == rounded && std::signbit(got) == std::signbit(rounded) ? 0 : inf;
  const Wide size = std::max({std::abs(want), floor, Wide{std::numeric_limits<T>::min()}});
  const Wide ulp = std::ldexp(Wide{std::numeric_limits<T>::epsilon()}, std::ilogb(size));
  return std::isnan(got) ? inf : static_cast<double>(std::abs(got - want) / ulp);
}

template <std::floating_point T>
bool identical(const std::vector<T>& a, const std::vector<T>& b) {
  return std::ranges::equal(a, b, [](T x, T y) { return error_of(x, y) == 0; });
}

// By bisection on the logarithm of x, which is slow but has nothing in common with the kernel.
Wide wide_erfinv(Wide y) {
  const Wide size = std::abs(y);
  if (size == 0 || !(size < 1)) return size <= 1 ? y / (1 - size) : not_a_number;
  Wide low = size / 2;
  Wide high = 8 * size;
  for (int i = 0; i < 66; ++i) {
    const Wide middle = std::sqrt(low * high);
    const bool is_short = size < 0.5 ? std::erf(middle) < size : std::erfc(middle) > 1 - size;
    (is_short ? low : high) = middle;
  }
  return std::copysign(low, y);
}

struct UnaryCase {
  std::string name;
  Op op;
  std::function<Wide(Wide)> reference;
  double max_error;
  Wide floor = 0;
};

#define LIBM(name, max_error)                                       \
  UnaryCase {                                                       \
    #name, lm::name, [](Wide x) { return std::name(x); }, max_error \
  }

std::vector<UnaryCase> unary_cases() {
  // clang-format off
  std::vector<UnaryCase> cases{
      LIBM(abs, 0), LIBM(floor, 0), LIBM(ceil, 0), LIBM(trunc, 0), LIBM(sqrt, 0.5),
      LIBM(exp, 1), LIBM(exp2, 1), LIBM(expm1, 2), LIBM(log, 1), LIBM(log2, 2), LIBM(log10, 2), LIBM(log1p, 2),
      LIBM(sin, 3.5), LIBM(cos, 3.5), LIBM(tan, 3.5), LIBM(asin, 3.5), LIBM(acos, 3.5), LIBM(atan, 3.5),
      LIBM(sinh, 3.5), LIBM(cosh, 3.5), LIBM(tanh, 3.5), LIBM(asinh, 3.5), LIBM(acosh, 3.5), LIBM(atanh, 3.5),
      LIBM(erf, 3.5), LIBM(erfc, 5),
      {"round", lm::round, [](Wide x) { return std::nearbyint(x); }, 0},
      {"rsqrt", lm::rsqrt, [](Wide x) { return 1 / std::sqrt(x); }, 1.5},
      {"sigmoid", lm::sigmoid, [](Wide x) { return 1 / (1 + std::exp(-x)); }, 3.5},
      {"erfinv", lm::erfinv, wide_erfinv, 3.5},
      {"lgamma", lm::lgamma, [](Wide x) { return std::lgamma(x); }, 5, 1}};
  // clang-format on
  for (const double exponent : {-4.0, -3.0, -2.0, -1.0, -0.5, 0.0, 0.5, 1.0, 2.0, 3.0, 5.0, 8.0, 12.0, 2.5}) {
    cases.push_back({"pow to " + std::to_string(exponent), [=](const Tensor& x) { return lm::pow(x, exponent); },
                     [=](Wide x) { return std::pow(x, Wide{exponent}); }, 1 + std::abs(exponent)});
  }
  return cases;
}

struct BinaryCase {
  std::string name;
  Tensor (*op)(const lm::Operand&, const lm::Operand&);
  Wide (*reference)(Wide, Wide);
  double max_error;
  Wide floor = 0;
};

#define LIBM2(name, max_error)                                                 \
  BinaryCase {                                                                 \
    #name, lm::name, [](Wide a, Wide b) { return std::name(a, b); }, max_error \
  }

Wide wide_logaddexp(Wide a, Wide b) {
  if (a == b) return a + std::numbers::ln2_v<Wide>;
  return std::max(a, b) + std::log1p(std::exp(-std::abs(a - b)));
}

std::vector<BinaryCase> binary_cases() {
  return {LIBM2(fmod, 0),
          LIBM2(copysign, 0),
          LIBM2(pow, 1.5),
          LIBM2(atan2, 3.5),
          LIBM2(hypot, 1.5),
          {"add", lm::add, [](Wide a, Wide b) { return a + b; }, 0.501},
          {"sub", lm::sub, [](Wide a, Wide b) { return a - b; }, 0.501},
          {"mul", lm::mul, [](Wide a, Wide b) { return a * b; }, 0.501},
          {"div", lm::div, [](Wide a, Wide b) { return a / b; }, 0.501},
          {"logaddexp", lm::logaddexp, wide_logaddexp, 2, 1}};
}

}  // namespace

TEMPLATE_TEST_CASE("functions of one number match libm, wherever the number lies", "", float, double) {
  const std::vector<TestType> x = samples<TestType>(600);
  const Tensor input = tensor(x);
  for (const UnaryCase& test : unary_cases()) {
    const Tensor result = test.op(input);
    const auto y = result.to_vector<TestType>();
    std::vector<double> errors(x.size());
    for (std::size_t i = 0; i < x.size(); ++i) errors[i] = error_of(y[i], test.reference(x[i]), test.floor);
    const auto worst = std::ranges::max_element(errors) - errors.begin();
    INFO(test.name << std::setprecision(17) << " of " << x[worst] << " gave " << y[worst]);
    CHECK(errors[worst] <= test.max_error);

    for (const lm::Index part : {lm::slice(1, lm::none), lm::slice(3, lm::none, 7), lm::slice(200, 203)})
      CHECK(
          identical(test.op(input[part]).template to_vector<TestType>(), result[part].template to_vector<TestType>()));
  }
}

TEMPLATE_TEST_CASE("functions of two numbers match libm", "", float, double) {
  const std::vector<TestType> x = samples<TestType>(10);
  const Tensor input = tensor(x);
  for (const BinaryCase& test : binary_cases()) {
    const Tensor result = test.op(lm::unsqueeze(input, 1), input);
    const auto y = result.to_vector<TestType>();
    std::vector<double> errors;
    for (const TestType a : x)
      for (const TestType b : x) errors.push_back(error_of(y[errors.size()], test.reference(a, b), test.floor));
    const auto worst = std::ranges::max_element(errors) - errors.begin();
    INFO(test.name << std::setprecision(17) << " of " << x[worst / x.size()] << " and " << x[worst % x.size()]
                   << " gave " << y[worst]);
    CHECK(errors[worst] <= test.max_error);
    CHECK(identical(lm::transpose(test.op(input, lm::unsqueeze(input, 1)), 0, 1).template to_vector<TestType>(), y));
  }
}

TEST_CASE("conversions to integers saturate, and NaN is 0") {
  for (const lm::DType dtype : {lm::float32, lm::float64}) {
    const Tensor x = lm::tile(tensor({not_a_number, inf, -inf, 1e30, -1e30, 2.75, -2.75, -0.0}, dtype), {9});
    CHECK(equal(x.to(lm::int32),
                lm::tile(tensor({0, INT32_MAX, INT32_MIN, INT32_MAX, INT32_MIN, 2, -2, 0}, lm::int32), {9})));
    CHECK(equal(x.to(lm::int64), lm::tile(tensor({0, INT64_MAX, INT64_MIN, INT64_MAX, INT64_MIN, 2, -2, 0}), {9})));
    CHECK(equal(x.to(lm::boolean), lm::tile(tensor({true, true, true, true, true, true, true, false}), {9})));
  }
}
