#pragma once

#include <lamina/lamina.hpp>

namespace bench {

// The rates of two species, y = (u, v), that react and diffuse on a periodic grid.
inline lamina::Tensor brusselator(const lamina::Tensor& y, const lamina::Tensor& p) {
  using lamina::Tensor;
  const auto laplacian = [](const Tensor& w) {
    return roll(w, {1}, {0}) + roll(w, {-1}, {0}) + roll(w, {1}, {1}) + roll(w, {-1}, {1}) - 4 * w;
  };
  const Tensor u = y[0];
  const Tensor v = y[1];
  const Tensor reaction = square(u) * v;
  return lamina::stack(
      {p[0] + reaction - (p[1] + 1) * u + p[2] * laplacian(u), p[1] * u - reaction + p[2] * laplacian(v)});
}

}  // namespace bench
