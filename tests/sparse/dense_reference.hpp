#pragma once

#include <functional>
#include <optional>

#include "tests/calls/expect.hpp"
#include "tests/sparse/checks.hpp"

namespace lamina::testing {

// From x and parameters to a vector.
using Program = std::function<Tensor(const Tensor&, const Tensors&)>;

inline SparseJacobian sparse_of(const Program& f, const Tensor& x, const Tensors& params, bool is_hessian) {
  Tensors zeros;
  for (const Tensor& param : params) zeros.push_back(zeros_like(param));
  if (is_hessian) return lm::detail::make_sparse(lm::detail::flat_sparse_hessian, f, zeros_like(x), zeros);
  return lm::detail::make_sparse(lm::detail::flat_sparse_jacobian, f, zeros_like(x), zeros);
}

// Under vmap, values runs op by op. That is far quicker than compiling, which is left to some of the cases.
inline Tensor entries_of(const SparseJacobian& sparse, const Tensor& x, const Tensors& params, bool compiles) {
  if (compiles) return sparse.values(x, params);
  return lm::vmap([&](const Tensor& one) { return sparse.values(one, params); })(unsqueeze(x, 0))[0];
}

// It returns the dense matrix, or nothing if that is not finite, or is a Hessian that a wrong custom rule has made
// asymmetric.
inline std::optional<Tensor> expect_dense_values(const SparseJacobian& sparse, const Program& f, const Tensor& x,
                                                 const Tensors& params, bool is_hessian, bool compiles,
                                                 double precision = 1e-8) {
  Tensor dense = is_hessian ? lm::hessian(f)(x, params) : lm::jacfwd(f)(x, params);
  if (!all(isfinite(dense)) || (!is_hessian && !all(isfinite(lm::jacrev(f)(x, params))))) return lm::none;
  if (is_hessian && !allclose(dense, transpose(dense, 0, 1), precision, precision)) return lm::none;
  const auto largest = amax(pad(flatten(abs(dense)), {1, 0}, 1)).item<double>();
  expect_close(spread_out(sparse, entries_of(sparse, x, params, compiles)), dense, {0, precision * largest});
  return dense;
}

inline Program energy_of(const Program& f) {
  return [f](const Tensor& x, const Tensors& params) { return sum(sin(f(x, params))); };
}

inline Tensor as_vector(const Tensors& tensors) { return lm::ravel(tensors).first.to(lm::float64); }

}  // namespace lamina::testing
