// Times a batch of gradients through odeint, jit(vmap(grad(misfit))), on one thread. For each tolerance it prints the
// seconds, and writes the gradients to FOLDER. compare_ode.py writes the inputs there, and runs it.
#include <algorithm>
#include <cstdlib>
#include <ctime>
#include <filesystem>
#include <iostream>
#include <lamina/lamina.hpp>
#include <limits>
#include <map>
#include <stdexcept>
#include <string>

namespace lm = lamina;
using lm::Tensor;

namespace {

constexpr int timed_calls = 5;

using Rate = Tensor (*)(const Tensor& t, const Tensor& y, const Tensor& p);

Tensor lotka_volterra(const Tensor& /*t*/, const Tensor& y, const Tensor& p) {
  return lm::stack({y[0] * (p[0] - p[1] * y[1]), y[1] * (p[2] * y[0] - p[3])});
}

Tensor lorenz(const Tensor& /*t*/, const Tensor& y, const Tensor& p) {
  return lm::stack({p[0] * (y[1] - y[0]), y[0] * (p[1] - y[2]) - y[1], y[0] * y[1] - p[2] * y[2]});
}

Tensor driven_pendulum(const Tensor& t, const Tensor& y, const Tensor& p) {
  return lm::stack({y[1], p[2] * lm::cos(t) - p[0] * lm::sin(y[0]) - p[1] * y[1]});
}

// A recurrent network in continuous time, with a square matrix of weights.
Tensor network(const Tensor& /*t*/, const Tensor& y, const Tensor& p) { return lm::matmul(p, lm::tanh(y)) - y; }

// A call is long enough to be interrupted, so this counts the processor's time.
template <std::invocable Call>
double least_seconds(const Call& call) {
  std::clock_t least = std::numeric_limits<std::clock_t>::max();
  for (int i = 0; i < timed_calls; ++i) {
    const std::clock_t start = std::clock();
    call();
    least = std::min(least, std::clock() - start);
  }
  return static_cast<double>(least) / CLOCKS_PER_SEC;
}

void run(const std::string& problem, const std::filesystem::path& folder, const std::vector<std::string>& tolerances) {
  const std::map<std::string, Rate> rates{{"lotka_volterra", lotka_volterra},
                                          {"lorenz", lorenz},
                                          {"driven_pendulum", driven_pendulum},
                                          {"network", network}};
  if (!rates.contains(problem)) throw std::invalid_argument("there is no problem named " + problem);
  const Tensor parameters = lm::load_npy(folder / "parameters.npy");
  const Tensor starts = lm::load_npy(folder / "starts.npy");
  const Tensor times = lm::load_npy(folder / "times.npy");

  for (const std::string& text : tolerances) {
    const double tolerance = std::stod(text);
    const auto misfit = [&](const Tensor& p, const Tensor& y0, const Tensor& at) {
      return lm::sum(lm::square(lm::odeint(rates.at(problem), y0, at, p, {.rtol = tolerance, .atol = tolerance}) - 1));
    };
    const auto gradients = lm::jit(lm::vmap(lm::grad(misfit), {.in_dims = {0, 0, lm::none}}));
    lm::save_npy(folder / (text + ".npy"), gradients(parameters, starts, times));
    std::cout << least_seconds([&] { gradients(parameters, starts, times); }) << '\n';
  }
}

}  // namespace

int main(int argc, char** argv) {
  try {
    if (argc < 4) throw std::invalid_argument("usage: lamina-ode-bench PROBLEM FOLDER TOLERANCE...");
    lm::set_num_threads(1);
    run(argv[1], argv[2], {argv + 3, argv + argc});
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return EXIT_FAILURE;
  }
}
