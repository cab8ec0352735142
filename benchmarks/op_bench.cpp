// Prints the name and the median seconds of ops from every family. compare_ops.py times the same cases in PyTorch.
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

constexpr double seconds_per_case = 0.15;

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

using Timer = std::function<void(const std::string& name, const std::function<Tensor()>& op)>;

// Most cases are on these matrices of 1000 x 1000.
struct Operands {
  Generator draw;
  Tensor x = draw.normal({1000, 1000});
  Tensor y = draw.normal({1000, 1000});
  Tensor positive = abs(x) + 0.5;
  Tensor mask = y > 0;
  Tensor row = draw.normal({1000});
  Tensor index = draw.indices(1000, {1000, 1000});
  Tensor row_index = draw.indices(1000, {1000});
};

void time_elementwise(const Timer& time, const Operands& in) {
  time("tanh", [&] { return tanh(in.x); });
  time("exp", [&] { return exp(in.x); });
  time("log", [&] { return log(in.positive); });
  time("sin", [&] { return sin(in.x); });
  time("pow", [&] { return pow(in.positive, in.y); });
  time("polygamma", [&] { return polygamma(1, in.positive); });
  time("remainder", [&] { return remainder(in.x, in.positive); });
  time("broadcast_add", [&] { return in.x + in.row; });
  time("where", [&] { return where(in.mask, in.x, in.y); });
  time("clamp", [&] { return clamp(in.x, -1, 1); });
}

void time_reductions(const Timer& time, const Operands& in) {
  time("sum_inner", [&] { return sum(in.x, 1); });
  time("sum_outer", [&] { return sum(in.x, 0); });
  time("argmax", [&] { return argmax(in.x, 1); });
  time("var", [&] { return var(in.x, 1); });
  time("logsumexp", [&] { return logsumexp(in.x, 1); });
  time("softmax", [&] { return softmax(in.x, 1); });
  time("cumsum", [&] { return cumsum(in.x, 1); });
  time("cummax", [&] { return cummax(in.x, 1).indices; });
  time("sort", [&] { return sort(in.x, 1).values; });
  time("topk", [&] { return topk(in.x, 10).values; });
}

void time_movement(const Timer& time, const Operands& in) {
  time("transpose", [&] { return transpose(in.x, 0, 1); });
  time("cat", [&] { return lm::cat({in.x, in.y}, 1); });
  time("roll", [&] { return roll(in.x, 3, 1); });
  time("tril", [&] { return tril(in.x); });
  time("index_select", [&] { return index_select(in.x, 0, in.row_index); });
  time("gather", [&] { return gather(in.x, 1, in.index); });
  time("scatter", [&] { return scatter(in.x, 1, in.index, in.y); });
  time("scatter_add", [&] { return scatter_add(in.x, 1, in.index, in.y); });
  time("masked_select", [&] { return masked_select(in.x, in.mask); });
}

void time_creation(const Timer& time) {
  const Tensor key = lm::random::key(0);
  time("linspace", [] { return lm::linspace(0, 1, 1'000'000); });
  time("uniform", [&] { return lm::random::uniform(key, {1000, 1000}); });
  time("normal", [&] { return lm::random::normal(key, {1000, 1000}); });
}

void time_algebra(const Timer& time) {
  Generator draw;
  for (const int n : {3, 6}) {
    const Tensor a = draw.normal({10000, n, n}) + n * lm::eye(n);
    const Tensor b = draw.normal({10000, n});
    time("solve_" + std::to_string(n), [&] { return lm::linalg::solve(a, b); });
  }
  const Tensor small = draw.normal({10000, 3, 3});
  time("svd_3", [&] { return lm::linalg::svd(small).S; });
  time("matmul_3", [&] { return matmul(small, small); });
  const Tensor u = draw.normal({300'000, 3});
  const Tensor v = draw.normal({300'000, 3});
  time("cross", [&] { return lm::linalg::cross(u, v); });
  const Tensor square = draw.normal({512, 512});
  const Tensor definite = matmul(square, transpose(square, 0, 1)) + 512 * lm::eye(512);
  time("cholesky", [&] { return lm::linalg::cholesky(definite); });
  time("matmul", [&] { return matmul(square, definite); });
}

void time_networks(const Timer& time, const Operands& in) {
  time("gelu", [&] { return lm::nn::gelu(in.x); });
  time("leaky_relu", [&] { return lm::nn::leaky_relu(in.x); });
  time("layer_norm", [&] { return lm::nn::layer_norm(in.x, {1000}); });
  time("cross_entropy", [&] { return lm::nn::cross_entropy(in.x, in.row_index); });
  Generator draw;
  const Tensor images = draw.normal({16, 32, 32, 32}, lm::float32);
  const Tensor filters = draw.normal({64, 32, 3, 3}, lm::float32);
  const Tensor own_filters = draw.normal({32, 1, 3, 3}, lm::float32);
  time("conv2d", [&] { return lm::nn::conv2d(images, filters, lm::none, 1, 1); });
  time("conv2d_depthwise", [&] { return lm::nn::conv2d(images, own_filters, lm::none, 1, 1, 1, 32); });
  time("max_pool2d", [&] { return lm::nn::max_pool2d(images, 2); });
}

void run(const std::vector<std::string>& wanted) {
  const Timer time = [&](const std::string& name, const std::function<Tensor()>& op) {
    if (!wanted.empty() && std::ranges::find(wanted, name) == wanted.end()) return;
    std::cout << name << ' ' << bench::median_seconds(seconds_per_case, [&] { op().contiguous(); }) << '\n';
  };
  for (const std::string& name : wanted)
    if (const auto call = factorisation(name)) time(name, call);

  const Operands operands;
  time_elementwise(time, operands);
  time_reductions(time, operands);
  time_movement(time, operands);
  time_creation(time);
  time_algebra(time);
  time_networks(time, operands);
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
