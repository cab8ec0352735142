// Prints the name and the median seconds of one op from each family. compare_ops.py times the same cases in PyTorch.
// A case such as "svd 200 100 float64" is a factorisation, which compare_factorisations.py times in JAX.

#include <cstdlib>
#include <functional>
#include <iostream>
#include <lamina/lamina.hpp>
#include <sstream>
#include <string>
#include <vector>

#include "benchmarks/timing.hpp"

namespace {

namespace lm = lamina;
using lm::Tensor;

constexpr double seconds_per_case = 0.25;

class Generator {
 public:
  Tensor normal(const lm::Shape& shape, lm::DType dtype = lm::float64) {
    return lm::random::normal(next_key(), shape, dtype).contiguous();
  }
  Tensor indices(std::int64_t limit, const lm::Shape& shape) {
    return lm::random::randint(next_key(), 0, limit, shape).contiguous();
  }

 private:
  Tensor next_key() { return lm::random::key(draws_++); }

  std::int64_t draws_ = 0;
};

// The call that a case names, if it is a factorisation.
std::function<Tensor()> factorisation(const std::string& name) {
  std::string op;
  std::int64_t rows = 0;
  std::int64_t columns = 0;
  std::string dtype;
  if (!(std::istringstream(name) >> op >> rows >> columns >> dtype)) return nullptr;
  const Tensor a = Generator().normal({rows, columns}, dtype == "float32" ? lm::float32 : lm::float64);
  if (op == "eigh") return [symmetric = a + transpose(a, 0, 1)] { return lm::linalg::eigh(symmetric).eigenvalues; };
  if (op == "svd") return [a] { return lm::linalg::svd(a).S; };
  if (op == "qr") return [a] { return lm::linalg::qr(a).R; };
  if (op == "lstsq") return [a, b = sum(a, 1)] { return lm::linalg::lstsq(a, b); };
  throw std::invalid_argument("there is no factorisation called " + op);
}

void run(const std::vector<std::string>& wanted) {
  const auto time = [&](const std::string& name, const std::function<Tensor()>& op) {
    if (!wanted.empty() && std::ranges::find(wanted, name) == wanted.end()) return;
    std::cout << name << ' ' << bench::median_seconds(seconds_per_case, [&] { op().contiguous(); }) << '\n';
  };

  for (const std::string& name : wanted)
    if (const auto call = factorisation(name)) time(name, call);

  Generator draw;
  const Tensor x = draw.normal({1000, 1000});
  const Tensor row = draw.normal({1000});
  const Tensor index = draw.indices(1000, {1000, 1000});
  time("tanh", [&] { return tanh(x); });
  time("broadcast_add", [&] { return x + row; });
  time("sum_inner", [&] { return sum(x, 1); });
  time("sum_outer", [&] { return sum(x, 0); });
  time("gather", [&] { return gather(x, 1, index); });
  time("scatter_add", [&] { return scatter_add(x, 1, index, x); });
  time("sort", [&] { return sort(x, 1).values; });

  for (const int n : {3, 6}) {
    const Tensor a = draw.normal({10000, n, n}) + n * lm::eye(n);
    const Tensor b = draw.normal({10000, n});
    time("solve_" + std::to_string(n), [&] { return lm::linalg::solve(a, b); });
  }
  const Tensor square = draw.normal({512, 512});
  const Tensor definite = matmul(square, transpose(square, 0, 1)) + 512 * lm::eye(512);
  time("cholesky", [&] { return lm::linalg::cholesky(definite); });
  time("matmul", [&] { return matmul(square, definite); });

  const Tensor images = draw.normal({16, 32, 32, 32}, lm::float32);
  const Tensor filters = draw.normal({64, 32, 3, 3}, lm::float32);
  time("conv2d", [&] { return lm::nn::conv2d(images, filters, lm::none, 1, 1); });
}

}  // namespace

int main(int argc, char** argv) {
  try {
    if (argc < 2) throw std::invalid_argument("usage: lamina-op-bench THREADS [CASE...]");
    lm::set_num_threads(std::stoi(argv[1]));
    run({argv + 2, argv + argc});
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return EXIT_FAILURE;
  }
}
