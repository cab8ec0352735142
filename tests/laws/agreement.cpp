#include "tests/laws/agreement.hpp"

#include <algorithm>
#include <cmath>
#include <cstddef>

#include "tests/calls/expect.hpp"

namespace lamina::testing {

double precision_of(const Subject& subject) {
  const auto single = [](const Tensor& x) { return x.dtype() == float32; };
  return std::ranges::any_of(joined(subject.arguments, subject.results), single) ? 2e-4 : 1e-11;
}

void expect_agreement(const Tensors& got, const Tensors& want, double precision) {
  expect_close(got, want, {0, precision * (1 + largest_finite(want))});
}

void expect_types(const Tensors& got, const Tensors& want) {
  expect_count(got, want);
  for (std::size_t i = 0; i < got.size(); ++i) {
    if (got[i].dtype() != want[i].dtype() || got[i].shape() != want[i].shape()) {
      throw Failure("result " + std::to_string(i) + " is " + describe(got[i]) + ", not " + to_string(want[i].dtype()) +
                    to_string(want[i].shape()));
    }
  }
}

double largest_finite(const Tensors& tensors) {
  double largest = 0;
  for (const Tensor& x : picked(tensors, floating_positions(tensors)))
    for (const double value : x.to_vector<double>())
      largest = std::max(largest, std::isfinite(value) ? std::abs(value) : 0);
  return largest;
}

bool all_finite(const Tensors& tensors) {
  return std::ranges::all_of(tensors, [](const Tensor& x) {
    return std::ranges::all_of(x.to_vector<double>(), [](double value) { return std::isfinite(value); });
  });
}

}  // namespace lamina::testing
