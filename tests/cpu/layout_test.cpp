#include <algorithm>
#include <numeric>
#include <random>

#include "tests/support/testing.hpp"

namespace {

// Distinct values of a shape, with random axes repeated, stepped, reversed and permuted in memory.
Tensor random_view(std::mt19937& engine, const lm::Shape& shape, lm::DType dtype) {
  std::vector<std::int64_t> order(shape.size());
  std::iota(order.begin(), order.end(), 0);
  if (engine() % 2 == 0) std::ranges::shuffle(order, engine);
  lm::Shape stored;
  std::vector<lm::Index> steps;
  lm::Dims back(shape.size(), 0);
  lm::Dims flipped;
  for (const std::int64_t axis : order) {
    const std::int64_t step = engine() % 6 == 0 ? 2 : 1;
    back[axis] = static_cast<std::int64_t>(stored.size());
    stored.push_back(engine() % 3 == 0 ? 1 : shape[axis] * step);
    steps.emplace_back(lm::slice(0, lm::none, step));
    if (engine() % 8 == 0) flipped.push_back(axis);
  }
  std::vector<int> values(lm::zeros(stored).numel());
  std::ranges::generate(values, [&] { return engine() % (dtype == lm::boolean ? 2 : 1000); });
  return lm::broadcast_to(lm::flip(lm::permute(lm::index(tensor(values, stored, dtype), steps), back), flipped), shape);
}

}  // namespace

TEST_CASE("elementwise kernels give the same values for any strides") {
  std::mt19937 engine(1);
  const std::vector<lm::Shape> shapes{{1},
                                      {37},
                                      {700},
                                      {5, 3},
                                      {300, 3},
                                      {3, 300},
                                      {129, 17},
                                      {4, 0, 3},
                                      {50, 3, 3},
                                      {7, 200, 2},
                                      {2, 3, 1, 4, 2, 2, 3, 2},
                                      {30000, 3},
                                      {301, 259}};
  for (const lm::Shape& shape : shapes) {
    for (int trial = 0; trial < (lm::zeros(shape).numel() > 10000 ? 6 : 40); ++trial) {
      const lm::DType dtype = trial % 2 == 0 ? lm::float64 : lm::int32;
      const Tensor mask = random_view(engine, shape, lm::boolean);
      const Tensor a = random_view(engine, shape, dtype);
      const Tensor b = random_view(engine, shape, dtype);
      const std::vector<bool> is_first = mask.to_vector<bool>();
      const std::vector<double> first = a.to_vector<double>();
      const std::vector<double> second = b.to_vector<double>();
      const auto holds = [&](const Tensor& result, const auto& element) {
        const std::vector<double> got = result.to_vector<double>();
        for (std::size_t i = 0; i < got.size(); ++i)
          if (got[i] != element(i)) return false;
        return result.shape() == shape;
      };
      INFO("shape " << shape << ", trial " << trial);
      REQUIRE(holds(-a, [&](std::size_t i) { return -first[i]; }));
      REQUIRE(holds(a - b, [&](std::size_t i) { return first[i] - second[i]; }));
      REQUIRE(holds(a < b, [&](std::size_t i) { return first[i] < second[i]; }));
      REQUIRE(holds(lm::maximum(a, b), [&](std::size_t i) { return std::max(first[i], second[i]); }));
      REQUIRE(holds(lm::where(mask, a, b), [&](std::size_t i) { return is_first[i] ? first[i] : second[i]; }));
    }
  }
}

TEST_CASE("an axis that every operand repeats is never written out") {
  const Tensor huge = lm::broadcast_to(tensor({1.0, 4.0}), {std::int64_t{1} << 45, 2});
  const Tensor result = lm::where(huge > 2, lm::sqrt(huge), huge - 3).to(lm::int32);
  CHECK(equal(result[-1], tensor({-2, 2}, lm::int32)));
  CHECK_NOTHROW(lm::check(result != 0, "a zero"));
}
