#pragma once

#include <functional>

#include "lamina/eigen.hpp"
#include "tests/support/derivatives.hpp"

using lm::Real;
using Matrix = Eigen::MatrixX<Real>;
using Vector = Eigen::VectorX<Real>;

inline Matrix matrix_of(const Tensor& x) { return lm::unpack<Eigen::Dynamic, Eigen::Dynamic>(x); }
inline Tensor tensor_of(const Matrix& matrix) { return lm::pack(matrix); }
inline Tensor transposed(const Tensor& x) { return lm::transpose(x, 0, 1); }
inline Tensor symmetric(const Tensor& x) { return (x + transposed(x)) / 2; }

using MatrixFunction = std::function<Matrix(const Matrix&)>;

inline Function on_tensors(const MatrixFunction& f) {
  return [f](const Tensor& x) { return tensor_of(f(matrix_of(x))); };
}

// First and second derivatives agree with central differences, along a direction that moves every element.
inline Verdict is_smooth(const MatrixFunction& code, const Tensor& x) {
  constexpr double step = 1e-5;
  const Tensor direction = lm::reshape(lm::sin(lm::square(lm::arange(x.numel()).to(lm::float64) + 1)), x.shape());
  const Function f = on_tensors(code);
  const Function along = [&](const Tensor& t) { return f(x + t * direction); };
  const auto difference = [](const Function& g) { return (g(tensor(step)) - g(tensor(-step))) / (2 * step); };
  if (const Verdict verdict = derivative_is(along, tensor(0.0), difference(along), 1, 1e-6, 1e-7); !verdict)
    return {"first derivative: " + verdict.problem};
  const Tensor second = difference(forward(along));
  if (const Verdict verdict = near(forward(reverse(along))(tensor(0.0)), second, 1e-6, 1e-7); !verdict)
    return {"second derivative: " + verdict.problem};
  return {};
}

// The same, and the value is `want`.
inline Verdict is_smooth(const MatrixFunction& code, const Tensor& x, const Tensor& want) {
  if (const Verdict verdict = near(on_tensors(code)(x), want); !verdict) return {"value: " + verdict.problem};
  return is_smooth(code, x);
}

inline bool has_unknown_slope(const MatrixFunction& code, const Tensor& x) {
  const Function f = on_tensors(code);
  return (lm::all(lm::isfinite(f(x))) & lm::any(lm::isnan(forward(f)(x))) & lm::any(lm::isnan(reverse(f)(x))))
      .item<bool>();
}
