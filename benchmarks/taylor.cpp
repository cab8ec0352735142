// Times taylor in a kernel, on one thread. Each line has a program's name, the seconds for a call, the sum of the
// magnitudes of its last coefficient, and the seconds to compile it.
#include "lamina/transforms/taylor.hpp"

#include <iostream>

#include "benchmarks/taylor_programs.hpp"
#include "benchmarks/timing.hpp"
#include "lamina/lamina.hpp"
#include "lamina/real.hpp"

namespace lm = lamina;
using lm::Tensor;

namespace {

void time_series(const char* name, const std::function<Tensor(const Tensor&)>& f, const lm::Shape& shape) {
  const auto count = static_cast<std::size_t>(lm::zeros(shape).numel());
  const auto series = [&](const std::vector<Tensor>& x) {
    return lm::taylor(f, x[0], std::vector(x.begin() + 1, x.end()));
  };
  std::optional<lm::Kernel> kernel;
  const double compiling = bench::seconds_for(
      1, [&] { kernel = lm::compile(series, std::vector(bench::taylor_order + 1, lm::zeros(shape))); });
  lm::Workspace work = kernel->workspace({.threads = 1});

  std::vector<std::vector<double>> x;
  x.reserve(bench::taylor_order + 1);
  for (std::size_t k = 0; k <= bench::taylor_order; ++k) x.push_back(bench::taylor_term(count, k));
  std::vector<std::vector<double>> y = x;  // Every program has as many results as arguments.
  const std::vector<lm::InputBuffer> inputs(x.begin(), x.end());
  const std::vector<lm::OutputBuffer> outputs(y.begin(), y.end());
  const double seconds = bench::median_seconds(0.3, [&] { kernel->run(inputs, outputs, work); });
  std::cout << name << ' ' << seconds << ' ' << bench::total_magnitude(y.back()) << ' ' << compiling << '\n';
}

Tensor mlp(Tensor x) {
  for (std::size_t layer = 0; layer + 1 < bench::mlp_widths.size(); ++layer) {
    const Tensor weights = lm::reshape(lm::tensor(bench::mlp_weights(layer)), {x.size(-1), -1});
    x = lm::matmul(layer > 0 ? lm::tanh(x) : x, weights);
  }
  return x;
}

}  // namespace

int main() {
  constexpr auto width = static_cast<std::int64_t>(bench::mlp_widths[0]);
  std::cout.precision(12);
  time_series("pendulum", [](const Tensor& x) { return lm::pack(bench::pendulum(lm::unpack(x))); }, {4});
  time_series("gravity", [](const Tensor& x) { return lm::pack(bench::gravity(lm::unpack(x))); }, {2 * bench::bodies});
  time_series("mlp", mlp, {width});
  time_series("mlp_batch", mlp, {bench::mlp_batch, width});
}
