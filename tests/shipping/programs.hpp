#pragma once

#include <lamina/lamina.hpp>
#include <lamina/real.hpp>
#include <vector>

// The functions of the kernels in version_1/. They must keep their meaning, since those files never change.
namespace shipping {

namespace lm = lamina;
using lm::Tensor;
using Tensors = std::vector<Tensor>;

inline Tensor matrix_argument() { return lm::sin(lm::square(lm::reshape(lm::linspace(1, 3, 9), {3, 3}))); }

inline Tensors factorisations(const Tensor& a) {
  using namespace lm::linalg;
  const Tensor positive = matmul(a, transpose(a, 0, 1)) + lm::eye(3);
  const auto largest = [](const Tensor& m) { return sum(square(eigh(m + transpose(m, 0, 1)).eigenvectors[0]) * m[0]); };
  return {solve(positive, a),
          solve_triangular(cholesky(positive), a, false),
          det(a),
          lm::jvp([](const Tensor& m) { return lu_factor(m).LU; }, a, positive).second,
          abs(qr(a).R),
          svdvals(a),
          matrix_exp(a),
          lm::grad(largest)(a),
          lm::grad([](const Tensor& m) { return det(m); })(a),
          lm::grad([](const Tensor& m) { return sum(pinv(m)); })(a)};
}

inline Tensors control_flow(const Tensor& a) {
  const Tensor x = flatten(a);
  const auto step = [](const Tensor& carry, const Tensor& row) { return std::pair{carry * 0.5 + row, carry}; };
  const auto doubled = [](const Tensor& start) {
    return lm::while_loop([](const Tensor& c) { return c < 8; }, [](const Tensor& c) { return 2 * c; },
                          start * start + 1, {.max_steps = 100});
  };
  const auto waves = lm::checkpoint([](const Tensor& y) { return sum(sin(y * y)); });
  return {lm::scan(step, a[0], a).second,
          lm::cond(x[0] > 0, [&] { return exp(x); }, [&] { return -x; }), lm::grad(doubled)(x[1]), lm::grad(waves)(x)};
}

inline Tensors many_ops(const Tensor& a, const Tensor& index) {
  const Tensor x = flatten(a);
  const auto product = [](const Tensor& y) { return sum(cumprod(y, 0)); };
  const auto fused = [](const Tensor& y) {
    const std::vector<lm::Real> numbers = lm::unpack(y);
    return fma(numbers[0], numbers[1], numbers[2]).tensor();
  };
  Tensors all{where(x > 0, tanh(x), x / 3).to(lm::float32),
              lm::cat({x[index], flip(x, 0)}),
              index_add(x, 0, index, x[lm::slice(0, 2)]),
              argmax(a, 1),
              logsumexp(a, 0),
              cumsum(a, 1),
              lm::grad(product)(x),
              argsort(x),
              searchsorted(lm::linspace(-1, 1, 40), x),
              pad(a, {1, 2}),
              lm::nn::conv2d(reshape(a, {1, 1, 3, 3}), reshape(x[lm::slice(0, 4)], {1, 1, 2, 2})),
              fused(x),
              lm::random::uniform(lm::random::key(1), {3}) * a[0]};
  for (const Tensors& more : {factorisations(a), control_flow(a)}) all.insert(all.end(), more.begin(), more.end());
  return all;
}

// Its work on the shared matrix is done once.
inline Tensor whitened(const Tensor& point, const Tensor& covariance) {
  lm::check(point[0] < 100, "the point is too far");
  Tensor root = covariance;
  for (int i = 0; i < 12; ++i) root = root + (covariance - matmul(root, root)) / 2;
  return matmul(root, point);
}
inline Tensor covariance_argument() { return lm::eye(24) / 2 + 0.01; }

// Its file has it as a tape, which only a far longer function would get.
inline std::pair<Tensor, Tensor> scalar_code(const Tensor& point) {
  lm::print("at {}!", point);
  return lm::value_and_grad([](const Tensor& x) {
    const std::vector<lm::Real> p = lm::unpack(x);
    lm::Real y = p[0];
    for (int i = 0; i < 9; ++i) y = where(y < p[1], fma(y, p[1], 0.5), -sin(y) / p[1] + 1) * 0.9 - atan2(y, p[0]) / 3;
    return y.tensor();
  })(point);
}

inline Tensor differences(const Tensor& x) { return square(x[lm::slice(1, lm::none)] - x[lm::slice(0, -1)]); }

}  // namespace shipping
