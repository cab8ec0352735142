#pragma once

#include <Eigen/Core>
#include <algorithm>
#include <concepts>
#include <span>
#include <type_traits>
#include <vector>

#include "lamina/detail/eigen/real_base.hpp"
#include "lamina/ops/reduction.hpp"
#include "lamina/ops/shape.hpp"

// What the replaced algorithms share: plain matrices of Reals, and the way from them to tensors and back.
namespace lamina::detail::eigen {

using RealMatrix = Eigen::MatrixX<Real>;

// Any expression or view, of Reals or of numbers. What a triangular view leaves out becomes constant zeros.
template <class Expression>
RealMatrix to_reals(const Expression& expression) {
  Eigen::MatrixX<typename Expression::Scalar> plain;
  plain = expression;
  if constexpr (std::same_as<typename Expression::Scalar, Real>) return plain;
  else return plain.template cast<Real>();
}

template <class Matrix>
void assign_row_major(Matrix& matrix, Eigen::Index rows, Eigen::Index cols, std::span<const Real> elements) {
  matrix.resize(rows, cols);
  auto next = elements.begin();
  for (Eigen::Index i = 0; i < rows; ++i)
    for (Eigen::Index j = 0; j < cols; ++j) matrix.coeffRef(i, j) = *next++;
}

// A matrix as an operand of lamina's ops. What is computed from constants alone comes back as constants, and so still
// takes the dtype of what it meets.
class PackedMatrix {
 public:
  PackedMatrix() = default;
  template <class Derived>
  explicit PackedMatrix(const Eigen::DenseBase<Derived>& matrix) {
    const std::vector<Real> elements = row_major_elements(matrix);
    tensor_ = reshape(pack(elements), {matrix.rows(), matrix.cols()});
    is_constant_ = std::ranges::all_of(elements, [](const Real& x) { return is_constant(x); });
  }

  const Tensor& tensor() const { return tensor_; }
  Bool is_finite() const { return Bool(all(isfinite(tensor_))); }

  std::vector<Real> elements_of(const Tensor& result) const {
    if (!is_constant_) return unpack(result);
    const std::vector<double> values = result.to_vector<double>();
    return {values.begin(), values.end()};
  }
  // A 1-d result is a column.
  template <class Matrix>
  void assign(Matrix& matrix, const Tensor& result) const {
    assign_row_major(matrix, result.size(0), result.ndim() == 1 ? 1 : result.size(1), elements_of(result));
  }

 private:
  Tensor tensor_;
  bool is_constant_ = false;
};

// A specialisation cannot inherit from its own general template. But it can from that of the same argument under
// another name.
template <class T>
struct Renamed : T {};

template <class M>
  requires std::derived_from<M, Eigen::MatrixBase<M>>
struct Renamed<M> : M {
  using M::M;
  using M::operator=;
  using M::diagonal;
  explicit Renamed(const M& original) : M(original) {}

  // A view must never refer to a converted copy. So there is no implicit conversion, and what the views of a Cholesky
  // factor use keeps this type.
  template <std::same_as<M> U>
  Renamed(const U&) = delete;
  using Nested = const Renamed&;
  auto diagonal() const { return Eigen::Diagonal<const Renamed>(*this); }
  template <bool>
  const Renamed& conjugateIf() const {
    return *this;
  }
};

template <class T>
inline constexpr bool is_renamed = false;
template <class T>
inline constexpr bool is_renamed<Renamed<T>> = true;

template <class M>
concept OriginalReals = OfReals<M> && !is_renamed<M>;

template <class M>
concept OwnsElements = std::same_as<M, typename M::PlainObject>;

}  // namespace lamina::detail::eigen

template <class M>
struct Eigen::internal::traits<lamina::detail::eigen::Renamed<M>> : traits<M> {};

template <class M>
struct Eigen::internal::evaluator<lamina::detail::eigen::Renamed<M>> : evaluator<M> {
  explicit evaluator(const M& matrix) : evaluator<M>(matrix) {}
};
