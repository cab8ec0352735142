// Faults that random programs have found in the compiler, cut down. Seeds change with the generator, and these do not.
#include "tests/support/testing.hpp"

namespace {

template <std::invocable<const Tensor&> F>
void check_compiled(const F& f, const Tensor& x) {
  const std::vector<Tensor> want = lm::tree_leaves(f(x));
  const std::vector<Tensor> got = lm::tree_leaves(lm::jit(f)(x));
  for (std::size_t i = 0; i < want.size(); ++i) CHECK(near(got[i], want[i]));
}

Tensor noise(const lm::Shape& shape) { return lm::random::normal(lm::random::key(0), shape); }

}  // namespace

TEST_CASE("what a scan stacks shares no memory with the temporaries of its body") {
  const auto step = [](const Tensor& carry, const Tensor&) {
    Tensor next = carry;
    for (int i = 0; i < 4; ++i) next = lm::softmax(lm::sin(next), 0) * 40;
    return std::pair(next, std::pair(next, lm::amax(next)));
  };
  const auto f = [&](const Tensor& x) {
    const auto [rows, peaks] = lm::scan(step, x, 2).second;
    return std::pair(lm::sin(rows), lm::sin(peaks));
  };
  check_compiled(f, noise({40}));
}
