#pragma once

#include <cstdint>
#include <random>
#include <string>
#include <vector>

#include "tests/support/derivatives.hpp"

namespace la = lamina::linalg;

// Elements from -1 to 1, the same on every platform.
inline Tensor scattered(const lm::Shape& shape, unsigned seed = 1) {
  std::mt19937 bits(seed);
  std::vector<double> values(static_cast<std::size_t>(lm::zeros(shape).numel()));
  for (double& value : values) value = static_cast<double>(bits()) / 0x1p31 - 1;
  return tensor(values, shape);
}

inline Tensor transposed(const Tensor& a) { return lm::transpose(a, -2, -1); }
inline Tensor gram(const Tensor& a) { return lm::matmul(transposed(a), a); }
inline Tensor rotation(std::int64_t n, unsigned seed = 1) { return la::qr(scattered({n, n}, seed)).Q; }
inline Tensor identities(const Tensor& like) { return lm::expand(lm::eye(like.size(-1), like.dtype()), like.shape()); }

// An m by n matrix with these singular values.
inline Tensor with_singular_values(std::int64_t m, std::int64_t n, const Tensor& values) {
  const std::int64_t k = values.numel();
  return lm::matmul(lm::narrow(rotation(m, 2), 1, 0, k) * values, lm::narrow(rotation(n, 3), 0, 0, k));
}

// t -> a + t e + t^2 f, for fixed e and f, which do not commute with anything.
inline Function curve_through(const Tensor& a) {
  return [a](const Tensor& t) { return a + t * scattered(a.shape(), 11) + t * t * scattered(a.shape(), 12); };
}

// At t = 0, each derivative up to the third is, by every nesting of the modes, the slope of the one before. It takes a
// random combination of the results, since nested Jacobians of them all would grow with their cube.
inline Verdict is_smooth_at_zero(const Function& f) {
  const Function g = [&](const Tensor& t) {
    const Tensor y = f(t);
    return lm::sum(y * scattered(y.shape(), 13));
  };
  constexpr double h = 1e-4;
  Function lower = g;
  for (int order = 1; order <= 3; ++order, lower = forward(lower)) {
    const auto difference = [&](double step) { return (lower(tensor(step)) - lower(tensor(-step))) / (2 * step); };
    const Tensor slope = (4 * difference(h) - difference(2 * h)) / 3;
    const double size = 1 + std::abs(slope.item<double>());
    if (!std::isfinite(size)) return {"the differences are not finite at order " + std::to_string(order)};
    if (const Verdict verdict = derivative_is(g, tensor(0.0), slope, order, 0, 1e-6 * size); !verdict) return verdict;
  }
  return {};
}

inline Verdict is_smooth_at(const Function& f, const Tensor& a) {
  return is_smooth_at_zero([f, curve = curve_through(a)](const Tensor& t) { return f(curve(t)); });
}
