#include <complex>
#include <functional>

#include "lamina/eigen/dense.hpp"
#include "tests/support/printed.hpp"
#include "tests/support/scratch.hpp"
#include "tests/support/testing.hpp"

using namespace std::complex_literals;

namespace {

using Number = std::complex<double>;

struct Analytic {
  const char* name;
  Tensor (*f)(const Tensor&);
  Number (*reference)(Number);
};

#define ANALYTIC(name) {#name, lm::name, [](Number z) { return std::name(z); }}
const std::vector<Analytic> analytic_functions{ANALYTIC(exp),
                                               ANALYTIC(log),
                                               ANALYTIC(log10),
                                               ANALYTIC(sqrt),
                                               ANALYTIC(sin),
                                               ANALYTIC(cos),
                                               ANALYTIC(tan),
                                               ANALYTIC(sinh),
                                               ANALYTIC(cosh),
                                               ANALYTIC(tanh),
                                               ANALYTIC(asin),
                                               ANALYTIC(acos),
                                               ANALYTIC(atan),
                                               ANALYTIC(asinh),
                                               ANALYTIC(acosh),
                                               ANALYTIC(atanh),
                                               {"reciprocal", lm::reciprocal, [](Number z) { return 1.0 / z; }}};
#undef ANALYTIC

bool is_near(Number got, Number want, double rtol) {
  if (!std::isfinite(std::abs(want))) return !std::isfinite(std::abs(got));
  return std::abs(got - want) <= rtol * std::abs(want) + 1e-307;
}

// Derivative number `order` of an analytic function, by Cauchy's integral.
Number cauchy_derivative(Number (*f)(Number), Number z, int order) {
  constexpr int points = 64;
  constexpr double radius = 0.1;
  Number sum;
  for (int k = 0; k < points; ++k) {
    const Number step = std::polar(radius, 2 * std::numbers::pi * k / points);
    sum += f(z + step) / std::pow(step, order);
  }
  return sum * std::tgamma(order + 1) / double(points);
}

Tensor derivative(const std::function<Tensor(const Tensor&)>& f, const Tensor& z, Number direction, int order) {
  if (order == 0) return f(z);
  const auto lower = [&](const Tensor& w) { return derivative(f, w, direction, order - 1); };
  return lm::jvp(lower, z, lm::full_like(z, direction)).second / direction;
}

Tensor energy(const Tensor& z) { return lm::sum(lm::square(lm::abs(z))); }

}  // namespace

TEST_CASE("complex functions follow std::complex, on the cuts and at extreme sizes") {
  std::vector<Number> points;
  const std::vector parts{0.0, 1e-200, 1e-9, 0.3, 1.0, 1 + 1e-9, 2.5, 300.0, 1e200};
  for (const double x : parts)
    for (const double y : parts) points.insert(points.end(), {{x, y}, {-x, y}, {x, -y}, {-x, -y}});
  for (const auto& [name, f, reference] : analytic_functions) {
    const std::vector<Number> eager = f(tensor(points)).to_vector<Number>();
    const std::vector<Number> compiled = lm::jit(f)(tensor(points)).to_vector<Number>();
    for (std::size_t i = 0; i < points.size(); ++i) {
      INFO(name << points[i] << " is " << reference(points[i]) << ", got " << eager[i] << " and " << compiled[i]);
      CHECK((is_near(eager[i], reference(points[i]), 1e-14) && is_near(compiled[i], reference(points[i]), 1e-14)));
    }
  }
}

TEST_CASE("complex derivatives are right on the axes, where formulas change") {
  for (const auto& [name, f, reference] : analytic_functions) {
    for (const Number z : {0.0 + 0i, 0.5 + 0i, -0.5 + 0i, 2.0 + 0i, 0.5i, -0.5i, 2i, 0.7 + 0.7i, -1.0 + 1i}) {
      // Cauchy's integral gives the value back only away from cuts and poles.
      if (!(std::abs(cauchy_derivative(reference, z, 0) - reference(z)) < 1e-12) ||
          std::abs(cauchy_derivative(reference, z, 1)) > 50 ||
          !(std::abs(reference(z + 1e-9 + 1e-9i) - reference(z - 1e-9 - 1e-9i)) < 1e-7))
        continue;
      for (const int order : {1, 2, 3}) {
        for (const Number direction : {1.0 + 0i, 1i}) {
          const auto got = derivative(f, tensor(z), direction, order).item<Number>();
          INFO(name << z << ", order " << order << " along " << direction << ": " << got);
          CHECK(std::abs(got - cauchy_derivative(reference, z, order)) < 1e-9);
        }
      }
    }
  }
}

TEST_CASE("powers, sinc and squared moduli are smooth at 0") {
  const Tensor zero = tensor(0i);
  for (const Tensor& exponent : {tensor(2.0), tensor(2.0 + 0i)}) {
    const auto power = [&](const Tensor& z) { return lm::pow(z, exponent); };
    CHECK(equal(derivative(power, zero, 1i, 1), zero));
    CHECK(near(derivative(power, zero, 1i, 2), tensor(2.0 + 0i)));
  }
  CHECK(equal(derivative([](const Tensor& z) { return lm::pow(z, 2.5); }, zero, 1, 1), zero));
  CHECK(near(derivative(lm::sinc, zero, 1i, 2), tensor(-std::pow(std::numbers::pi, 2) / 3 + 0i)));
  CHECK(equal(lm::hessian(energy)(zero), tensor({2.0 + 0i, 2i})));
  CHECK_FALSE(lm::isfinite(derivative(lm::sqrt, zero, 1, 1)).item<bool>());
}

TEST_CASE("a gradient is that of the real and imaginary parts") {
  const Tensor z = tensor({1.0 + 2i, 3i});
  CHECK(near(lm::grad(energy)(z), 2 * z));
  CHECK(near(lm::jit(lm::grad(energy))(z), 2 * z));
  CHECK(near(std::get<0>(lm::vjp(lm::square, z).second(lm::ones_like(z))), lm::conj(2 * z)));
  CHECK(lm::gradcheck([](const Tensor& w) { return lm::exp(w) * lm::conj(w); }, z));
  CHECK(throws<lm::DTypeError>([&] { lm::grad([](const Tensor& w) { return lm::sum(w); })(z); }, "must be real"));
  CHECK(throws<lm::DTypeError>([&] { lm::jvp(lm::exp, z, lm::ones({2, 2})); }, "a real tensor where the primal"));
}

TEST_CASE("a Jacobian has a row for each part, in every mode") {
  const auto f = [](const Tensor& z) { return 3i * lm::conj(z); };
  const Tensor want = tensor({3i, 3.0 + 0i});  // The result is 3 y + 3 i x.
  CHECK(equal(lm::jacfwd(f)(tensor(1i)), want));
  CHECK(equal(lm::jacrev(f)(tensor(1i)), want));
  CHECK(equal(lm::jit(lm::jacobian(f))(tensor(1i)), want));
  CHECK(equal(lm::jacfwd(f)(tensor(1.0)), tensor({0.0, 3.0})));
  const lm::SparseJacobian sparse = lm::sparse_jacobian(f, lm::ones({5}, lm::complex128));
  CHECK(sparse.shape() == lm::Shape{10, 10});
  CHECK(sparse.nnz() == 10);
}

TEST_CASE("nothing drops an imaginary part") {
  const Tensor z = tensor({1i});
  const Tensor x = tensor({1.0});
  const std::vector<std::function<void()>> attempts{
      [&] { z.to(lm::float64); },         [&] { z.item<double>(); },
      [&] { z.to_vector<float>(); },      [&] { lm::to_eigen<double>(z); },
      [&] { tensor({1i}, lm::float64); }, [&] { tensor(std::vector{1i}, lm::int64); },
      [&] { lm::full_like(x, 1i); },      [&] { lm::masked_fill(x, x > 0, 1i); },
      [&] { lm::pad(x, {1, 1}, 1i); },    [&] { lm::slice_scatter(x, z); }};
  for (const auto& attempt : attempts) CHECK(throws<lm::DTypeError>(attempt, "imaginary part"));
  CHECK_THROWS_AS(lm::arange(1i), lm::DTypeError);
  CHECK_THROWS_AS(lm::erf(z), lm::DTypeError);
  CHECK_THROWS_AS(x[z], lm::DTypeError);
}

TEST_CASE("padding, statistics and interpolation keep both parts") {
  const Tensor z = tensor({1i, 2.0 + 0i, 1.0 - 4i});
  CHECK(equal(lm::pad(z, {1, 0}, 3i)[0], tensor(3i)));
  CHECK(near(lm::cov(z), lm::var(z).to(lm::complex128)));
  CHECK(near(lm::cov(z, 1, tensor({1, 1, 1})), lm::cov(z)));
  CHECK(near(lm::corrcoef(lm::stack({z, 2i * z})), tensor({{1.0 + 0i, -1i}, {1i, 1.0 + 0i}})));
  CHECK(near(lm::nanmean(lm::pad(z, {1, 0}, not_a_number)), lm::mean(z)));
  CHECK(near(lm::scatter_reduce(z, 0, tensor({0, 0, 0}), z, "mean", false)[0], lm::mean(z)));
  CHECK(near(lm::interp(tensor(0.5), lm::arange(3), z), tensor(1.0 + 0.5i)));
  const Tensor knots = lm::arange(6.0);
  CHECK(near(lm::cubic_spline(knots, lm::pow(knots + 1i, 3))(tensor(0.5)), tensor(std::pow(0.5 + 1i, 3))));
  CHECK_THROWS_AS(lm::interp(z, knots, knots), lm::DTypeError);
  CHECK_THROWS_AS(lm::random::gamma(lm::random::key(0), z), lm::DTypeError);
  CHECK_THROWS_AS(lm::special::betainc(z, 1, 0.5), lm::DTypeError);
}

TEST_CASE("transforms tell a complex tensor from its parts") {
  const Tensor z = tensor({{1i, 2.0 + 0i, 3i}, {4.0 + 0i, 5i, 6.0 + 1i}});
  const auto doubled = lm::jit([](const Tensor& x) { return x * x; });
  CHECK(equal(doubled(z), z * z));
  CHECK(equal(doubled(lm::view_as_real(z)), lm::square(lm::view_as_real(z))));
  CHECK(equal(lm::vmap(lm::conj, {.in_dims = {-1}, .out_dims = {-2}})(z), lm::conj(lm::transpose(z, 0, 1))));
  CHECK_THROWS_AS(lm::vmap(lm::conj, {.in_dims = {2}})(z), lm::ShapeError);
  const auto [product, running] =
      lm::scan([](const Tensor& c, const Tensor& x) { return std::pair{c * x, c * x}; }, tensor(1.0 + 0i), z[0]);
  CHECK(near(running, lm::cumprod(z[0], 0)));
  const auto turned = [](const Tensor& w) {
    return lm::scan([](const Tensor& c, const Tensor& x) { return std::pair{c, x * 1i}; }, tensor(0.0), w).second;
  };
  CHECK(equal(lm::jit(turned)(z), z * 1i));
  CHECK_THROWS_AS(lm::scan([](const Tensor& c, const Tensor&) { return std::pair{lm::view_as_complex(c), lm::none}; },
                           lm::ones({2}), 2),
                  lm::DTypeError);
  CHECK(equal(lm::tree_map(lm::real, std::pair{z, z}).first, lm::real(z)));
  const auto [flat, unravel] = lm::ravel(std::pair{z, tensor(1.0)});
  CHECK(flat.shape() == lm::Shape{13});
  CHECK(equal(unravel(flat).first, z));
  Tensor escaped;
  lm::vmap([&](const Tensor& x) { return escaped = x * 1i; })(z);
  CHECK(throws<lm::TransformError>([&] { lm::real(escaped); }, "escaped"));
}

TEST_CASE("jit sees a captured complex tensor change") {
  Tensor factor = tensor(1i);
  const auto f = lm::jit([&](const Tensor& x) { return x * factor; });
  for (int i = 1; i < 6; ++i) {
    factor = lm::complex(tensor(1.0 * i), tensor(2.0));
    CHECK(equal(f(tensor(2.0)), 2 * factor));
  }
  CHECK(f.compilations() == 2);
}

TEST_CASE("a kernel takes and gives std::complex") {
  const auto f = [](const Tensor& a, const Tensor& x) { return lm::matmul(a, x * 1i); };
  Eigen::Matrix2cd a;
  a << 1i, 2, 3, 4.0 + 1i;
  const Eigen::Vector2d x(1, 2);
  const Eigen::Vector2cd want = a * (x * 1i);
  const Scratch scratch;
  lm::compile(f, lm::from_eigen(a), lm::from_eigen(x)).save(scratch.path);
  const lm::Kernel kernel = lm::load_kernel(scratch.path);
  CHECK(kernel.outputs()[0].dtype == lm::complex128);
  lm::Workspace work = kernel.workspace();
  std::array<Number, 2> y{};
  kernel.run({a, x}, {y}, work);
  CHECK(equal(tensor(y), lm::from_eigen(want)));
  CHECK(lm::to_eigen<Number>(kernel(lm::from_eigen(a) + 0, lm::from_eigen(x))[0]) == want);
  const Tensor batch = lm::arange(37.0) * 1i;
  CHECK(equal(lm::compile_batched(lm::square, tensor(0i))(batch)[0], lm::square(batch)));
}

TEST_CASE("complex tensors go through files and print as in NumPy") {
  const Scratch scratch;
  const Tensor z = lm::transpose(tensor({{1.0 + 2i, -3.5i}, {4.0 + 0i, 10.0 - 1i}}), 0, 1);
  for (const lm::DType dtype : {lm::complex64, lm::complex128}) {
    lm::save_npy(scratch.path, z.to(dtype));
    CHECK(equal(lm::load_npy(scratch.path), z.to(dtype)));
  }
  lm::save_safetensors(scratch.path, z.to(lm::complex64));
  CHECK(equal(lm::load_safetensors(scratch.path).at("tensor"), z.to(lm::complex64)));
  CHECK(throws<lm::DTypeError>([&] { lm::save_safetensors(scratch.path, z); }, "view_as_real"));
  CHECK(z.data<Number>()[1] == 4.0);
  CHECK(to_string(z) == "[[ 1.+2.j   4.+0.j ]\n [-0.-3.5j 10.-1.j ]]");
  CHECK(to_string(z[0][0]) == "(1+2j)");
  CHECK(printed_by([&] { lm::jit([](const Tensor& w) { return lm::print("z {}", w), w; })(z[0][0]); }) ==
        "z 1.0 + 2.0j\n");
}

TEST_CASE("debug_nans names a complex op") {
  const auto ratio = lm::debug_nans([](const Tensor& z) { return lm::exp(z / z); });
  CHECK(near(ratio(tensor(1i)), tensor(std::exp(1.0) + 0i)));
  CHECK(throws<lm::ValueError>([&] { ratio(tensor(0i)); }, "div(complex128[], complex128[]) made a NaN"));
}
