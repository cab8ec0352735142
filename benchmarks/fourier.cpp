// Times Fourier transforms and complex elementwise code under jit. Each line has a program's name, the seconds for a
// call, and the sum of the magnitudes of its result.
#include <complex>
#include <iostream>

#include "benchmarks/timing.hpp"
#include "lamina/lamina.hpp"

namespace lm = lamina;
using lm::Tensor;

namespace {

Tensor signal(const lm::Shape& shape, lm::DType dtype) {
  const Tensor i = lm::reshape(lm::arange(lm::zeros(shape).numel()).to(lm::float64), shape);
  return (dtype == lm::float64 ? lm::sin(i * 0.7) : lm::complex(lm::sin(i * 0.7), lm::cos(i * 0.3))).to(dtype);
}

void time_program(const char* name, const std::function<Tensor(const Tensor&)>& f, const lm::Shape& shape,
                  lm::DType dtype = lm::complex128) {
  const Tensor x = signal(shape, dtype);
  const auto compiled = lm::jit(f);
  const auto size = lm::sum(lm::abs(compiled(x)).to(lm::float64)).item<double>();
  std::cout << name << ' ' << bench::median_seconds(0.3, [&] { compiled(x); }) << ' ' << size << '\n';
}

}  // namespace

int main() {
  using namespace std::complex_literals;
  const auto fft = [](const Tensor& z) { return lm::fft::fft(z); };
  const auto misfit = [](const Tensor& z) {
    return lm::sum(lm::square(lm::abs(lm::fft::fft2(z, {}, {0, 1}, "ortho")) - 1));
  };
  std::cout.precision(12);
  time_program("fft_1024", fft, {1024});
  time_program("fft_long", fft, {1 << 20});
  time_program("fft_prime", fft, {10007});
  time_program("fft_batch", fft, {1000, 256});
  time_program("fft_batch_complex64", fft, {1000, 256}, lm::complex64);
  time_program("rfft_long", [](const Tensor& x) { return lm::fft::rfft(x); }, {1 << 16}, lm::float64);
  time_program("rfft_batch", [](const Tensor& x) { return lm::fft::rfft(x); }, {100, 1000}, lm::float64);
  time_program("fft2", [](const Tensor& z) { return lm::fft::fft2(z); }, {512, 512});
  time_program("fftn", [](const Tensor& z) { return lm::fft::fftn(z); }, {64, 64, 64});
  time_program("phase_gradient", lm::grad(misfit), {256, 256});
  time_program("polynomial", [](const Tensor& z) { return (z * z + 0.5i) * lm::conj(z) - z; }, {100'000});
  time_program("quotient", [](const Tensor& z) { return (z - 1) / (z + 2.0i); }, {100'000});
  time_program("kerr", [](const Tensor& z) { return z * lm::exp(1.0i * lm::square(lm::abs(z))); }, {100'000});
  time_program("log_sqrt", [](const Tensor& z) { return lm::log(z) + lm::sqrt(z); }, {100'000});
}
