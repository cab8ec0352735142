// Complex numbers and Fourier transforms inside the solvers and taylor.
#include <complex>
#include <numbers>

#include "tests/support/testing.hpp"

using namespace std::complex_literals;
namespace fft = lm::fft;
namespace linalg = lm::linalg;

TEST_CASE("odeint follows a qubit's Rabi oscillation") {
  for (const lm::OdeMethod method : {lm::OdeMethod::Explicit, lm::OdeMethod::Implicit}) {
    const auto excited = [&](const Tensor& drive) {
      const auto rate = [](const Tensor&, const Tensor& psi, const Tensor& d) { return -1i * d * lm::flip(psi, 0); };
      const Tensor psi = lm::odeint(rate, tensor({1.0 + 0i, 0i}), tensor({0.0, 1.0}), drive, {.method = method});
      return lm::square(lm::abs(psi[1][1]));
    };
    const auto [value, slope] = lm::value_and_grad(excited)(tensor(0.3 + 0i));
    CHECK(near(value, tensor(std::pow(std::sin(0.3), 2)), 1e-6));
    CHECK(near(slope, tensor(std::sin(0.6) + 0i), 1e-6, 1e-7));
  }
}

TEST_CASE("cg and gmres solve complex systems") {
  const Tensor a = lm::view_as_complex(lm::random::normal(lm::random::key(0), {6, 6, 2})) + 8 * lm::eye(6);
  const Tensor hermitian = lm::matmul(a, lm::conj(lm::transpose(a, 0, 1)));
  const Tensor b = lm::arange(6) * 1i + 1;
  const Tensor by_cg = linalg::cg([&](const Tensor& x) { return lm::matmul(hermitian, x); }, b);
  CHECK(near(by_cg, linalg::solve(hermitian, b), 1e-7));
  const auto iterated = [&](const Tensor& m) {
    return linalg::vector_norm(linalg::gmres([&](const Tensor& x) { return lm::matmul(m, x); }, b));
  };
  const auto direct = [&](const Tensor& m) { return linalg::vector_norm(linalg::solve(m, b)); };
  CHECK(near(lm::jit(lm::grad(iterated))(a), lm::grad(direct)(a), 1e-6, 1e-9));
}

TEST_CASE("taylor takes a complex curve") {
  const Tensor z = tensor({0.5 + 1i, -2.0 + 0.3i});
  const Tensor step = lm::full_like(z, 1i);
  const Tensor none = lm::zeros_like(z);
  const auto f = [](const Tensor& w) { return fft::ifft(fft::fft(lm::log(w))); };
  const std::vector<Tensor> terms = lm::taylor(f, z, {step, none, none, none, none}).second;
  for (int k = 1; k <= 5; ++k) CHECK(near(terms[k - 1], -lm::pow(-step / z, k) / k));
}

TEST_CASE("a spectral heat equation decays at its rate") {
  const Tensor wave = lm::sin(lm::arange(32) * (2 * std::numbers::pi * 3 / 32));
  const auto energy = [&](const Tensor& diffusivity) {
    const auto step = [&](const Tensor& u, const Tensor&) {
      return std::pair{fft::irfft(fft::rfft(u) * lm::exp(-0.01 * diffusivity * lm::square(lm::arange(17)))), lm::none};
    };
    return lm::mean(lm::square(lm::scan(step, wave, 10).first));
  };
  const Tensor diffusivities = tensor({0.0, 0.5, 2.0});
  CHECK(near(lm::jit(lm::vmap(lm::hessian(energy)))(diffusivities), 0.5 * 1.8 * 1.8 * lm::exp(-1.8 * diffusivities)));
}

TEST_CASE("an oscillator's growth rate has derivatives through eig") {
  const auto growth = [](const Tensor& damping) {
    const Tensor a = tensor({{0.0, 1.0}, {-4.0, 0.0}}) - damping * tensor({{0.0, 0.0}, {0.0, 1.0}});
    return lm::amax(lm::real(linalg::eigvals(a)));
  };
  // Beyond critical damping it is (sqrt(c^2 - 16) - c) / 2.
  CHECK(near(lm::jit(lm::vmap(lm::grad(growth)))(tensor({0.0, 1.0, 5.0})), tensor({-0.5, -0.5, 1.0 / 3})));
}
