#pragma once

#include <optional>

#include "transforms/spectral/series.hpp"

namespace lamina::detail {

// Marks the singular values, of matrices of this shape, at which the polar factors are not smooth: zeros, if there are
// several or the matrix is tall.
Tensor repeated_zeros(const Shape& matrices, const Tensor& singular_values);

// An Eigh or Svd, seen from a basis that stays fixed. There the values are a full matrix, diag(w) + change, and that is
// smooth. Singular values are the eigenvalues of the polar factor P, and U is the other polar factor times V.
class Decomposition {
 public:
  // `factors` are the primitive's results.
  Decomposition(Tensor matrix, bool is_svd, TensorList factors);

  // The values are [matrices, 1, n], and the change is [matrices, 1, n, n].
  const Perturbed& spectrum() const { return frame().spectrum; }
  // An Svd with both of its bases fixed, which needs no derivative of a polar factor.
  const SingularSeries& singular_series() const;
  bool is_svd() const { return is_svd_; }
  // What stands for one of the factors U and V.
  Tensor in_fixed_basis(const Tensor& factor) const;

  // `smooth` for most matrices, and by_chain_rule() for those near a repeated zero. The first axis holds the matrices.
  Tensor unless_rank_deficient(const Tensor& smooth, FunctionRef<Tensor()> by_chain_rule) const;

 private:
  struct Frame {
    Perturbed spectrum;
    Tensor v, rotation{}, is_deficient{};
  };
  const Frame& frame() const;

  Tensor matrix_;
  bool is_svd_;
  TensorList factors_;
  mutable std::optional<Frame> frame_;
  mutable std::optional<SingularSeries> singular_series_;
};

}  // namespace lamina::detail
