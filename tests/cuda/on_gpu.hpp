#pragma once

#include "tests/calls/expect.hpp"
#include "tests/laws/agreement.hpp"
#include "tests/support/testing.hpp"

using lm::testing::Function;
using lm::testing::Tensors;

inline constexpr lm::Device gpu = lm::cuda();

inline Tensors moved(Tensors tensors, lm::Device device) {
  for (Tensor& x : tensors) x = x.to(device);
  return tensors;
}

// Uniform in [-1, 1), and different at each call.
inline Tensor noise(const lm::Shape& shape, lm::DType dtype = lm::float64) {
  static std::int64_t seed = 0;
  return lm::random::uniform(lm::random::key(++seed), shape, dtype) * 2 - 1;
}

// `on_gpu` gives results on the GPU that are those of f on the CPU, up to `precision` times the largest of each.
inline void expect_as_on_cpu(const Function& on_gpu, const Function& f, const Tensors& x, double precision) {
  const Tensors got = on_gpu(moved(x, gpu));
  const Tensors want = f(x);
  lm::testing::expect_count(got, want);
  for (std::size_t i = 0; i < got.size(); ++i) {
    if (got[i].device() != gpu) throw lm::testing::Failure("a result is not on the GPU");
    lm::testing::step("result " + std::to_string(i),
                      [&] { lm::testing::expect_agreement({got[i].to(lm::cpu)}, {want[i]}, precision); });
  }
}

inline void check_eager(const Function& f, const Tensors& x, double precision = 1e-11) {
  CHECK_NOTHROW(expect_as_on_cpu(f, f, x, precision));
}

inline void check_fused(const Function& f, const Tensors& x, double precision = 1e-11) {
  CHECK_NOTHROW(expect_as_on_cpu(lm::jit(f), f, x, precision));
}
