// Ops that take another way on large concrete tensors give what their primitives give under a transform.
#include <functional>
#include <map>

#include "tests/support/testing.hpp"

namespace {

namespace nn = lm::nn;
using Function = std::function<Tensor(const Tensor&)>;

Tensor by_primitives(const Function& f, const Tensor& x) { return lm::vmap(f)(unsqueeze(x, 0))[0]; }

const std::map<std::string, Function> composites{
    {"clamp", [](const Tensor& x) { return clamp(x, x[0] - 1, 0.5); }},
    {"clamp by numbers", [](const Tensor& x) { return clamp(x, -1, 0.5) + clamp(x, 2, 1); }},
    {"lerp", [](const Tensor& x) { return lerp(x, x[0], 0.7); }},
    {"remainder", [](const Tensor& x) { return remainder(100 * x, x[1] + 0.1); }},
    {"floor_divide", [](const Tensor& x) { return floor_divide(100 * x, 0.3); }},
    {"softplus", [](const Tensor& x) { return nn::softplus(nn::silu(nn::elu(nn::gelu(x, "tanh")))); }},
    {"softmax", [](const Tensor& x) { return softmax(x, -1) + log_softmax(x, 1); }},
    {"logsumexp",
     [](const Tensor& x) { return logsumexp(x, -1) + var(x, -1) + stddev(x, 1, 1, true)(lm::ellipsis, 0); }},
    {"layer_norm", [](const Tensor& x) { return nn::layer_norm(x, {x.size(-1)}); }},
    {"cummax", [](const Tensor& x) { return cummax(x, -1).values; }},
    {"its indices", [](const Tensor& x) { return cummax(x, -1).indices; }},
    {"cross", [](const Tensor& x) { return lm::linalg::cross(narrow(x, -1, 0, 3), flip(narrow(x, -1, 0, 3), 0)); }},
    {"scatter_add", [](const Tensor& x) { return scatter_add(x, -1, (x > 0).to(lm::int64), x); }},
    {"scatter", [](const Tensor& x) { return scatter(x, -1, (x > 0).to(lm::int64), x); }},
};

}  // namespace

TEST_CASE("an op on a large tensor gives what its primitives do") {
  const lm::Shape shape = GENERATE(lm::Shape{7, 3301, 3}, lm::Shape{3, 5, 4999}, lm::Shape{3, 401, 61});
  const Tensor plain = round(4 * lm::random::normal(lm::random::key(1), shape)) / 4;
  const Tensor x = lm::index_put(lm::index_put(plain, {2, 1, 1}, not_a_number), {2, 2, 0}, -inf);
  const int threads = lm::num_threads();
  lm::set_num_threads(3);
  for (const auto& [name, f] : composites) {
    CAPTURE(name, shape);
    CHECK(near(f(x), by_primitives(f, x), 1e-13, 1e-13));
  }
  lm::set_num_threads(threads);
}

TEST_CASE("long batches of rows are normalised at any scale") {
  const auto [dtype, scale, tolerance] = GENERATE(table<lm::DType, double, double>({{lm::float64, 30, 1e-12},
                                                                                    {lm::float64, 1e200, 1e-12},
                                                                                    {lm::float64, 1e-200, 1e-12},
                                                                                    {lm::float32, 3, 1e-5},
                                                                                    {lm::float32, 1e25, 1e-5}}));
  const Tensor x = scale * lm::random::normal(lm::random::key(3), {601, 3, 37}, dtype);
  const std::vector<Function> normalisations{
      [](const Tensor& y) { return nn::layer_norm(y, {3, 37}, lm::none, lm::none, 0); },
      [](const Tensor& y) { return softmax(y, -1); }, [](const Tensor& y) { return log_softmax(y, -1); }};
  for (const Function& f : normalisations) CHECK(near(f(x), by_primitives(f, x), tolerance, tolerance));
}

TEST_CASE("a key gives the same numbers in blocks") {
  const Function draws = [](const Tensor& key) {
    return lm::random::normal(key, {3, 30'001}) + lm::random::uniform(key, {3, 30'001});
  };
  CHECK(all(draws(lm::random::key(5)) == by_primitives(draws, lm::random::key(5))).item<bool>());
}

TEST_CASE("a few of the largest are found without sorting the rest") {
  const Tensor x = lm::index_put(round(lm::random::normal(lm::random::key(2), {3, 500}) * 3), {1, 77}, not_a_number);
  CHECK(equal(topk(x, 5).indices, narrow(argsort(x, -1, true), 1, 0, 5)));
}

TEST_CASE("fmod is exact where the quotient rounds up to a whole number") {
  const Tensor a = tensor({0.3, 1.0, -1.0, 0.9999999999999999, 3e14, -0.0});
  const Tensor b = tensor({0.1, 0.1, 0.2, 1.0, 0.7, 2.0});
  for (std::int64_t i = 0; i < a.numel(); ++i)
    CHECK(fmod(a, b)[i].item<double>() == std::fmod(a[i].item<double>(), b[i].item<double>()));
}
