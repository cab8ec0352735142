#pragma once

#include <Eigen/SparseCore>
#include <type_traits>
#include <utility>

#include "lamina/detail/eigen/real_products.hpp"
#include "lamina/errors.hpp"

// A sparse matrix of Reals keeps every variable, even one that is 0.
namespace lamina::detail::eigen {

template <class Sparse>
struct Stored {
  Sparse matrix;
};

// The evaluator of a sparse expression that has been computed into a matrix.
template <class Sparse>
struct Evaluated : private Stored<Sparse>, Eigen::internal::evaluator<Sparse> {
  explicit Evaluated(Sparse result)  // NOLINT(performance-unnecessary-value-param): Eigen 5 moves it.
      : Stored<Sparse>{std::move(result)}, Eigen::internal::evaluator<Sparse>(Stored<Sparse>::matrix) {}
};

template <class Product>
struct SparseOuterProduct : Evaluated<typename Product::PlainObject> {
  explicit SparseOuterProduct(const Product& product)
      : SparseOuterProduct::Evaluated(as_sparse(product.lhs()) * as_sparse(product.rhs())) {}

 private:
  template <class Vector>
  static auto as_sparse(const Vector& vector) {
    return Eigen::SparseMatrix<Real, Eigen::ColMajor, typename Product::PlainObject::StorageIndex>(
        to_reals(vector).sparseView());
  }
};

}  // namespace lamina::detail::eigen

namespace Eigen {
namespace internal {

// sparseView, prune and solves with a sparse right-hand side drop what is much smaller than a reference, by default 0.
template <>
struct scalar_fuzzy_impl<lamina::Real> : scalar_fuzzy_default_impl<lamina::Real, false, false> {
  template <class Reference>
  static bool isMuchSmallerThan(const lamina::Real& x, const Reference& reference, const lamina::Real& precision) {
    if (lamina::detail::is_constant(reference, 0)) return lamina::detail::is_constant(x, 0);
    return abs(x) <= abs(lamina::Real(reference)) * precision;
  }
};

// (a * b).pruned()
template <class Lhs, class Rhs, int Options>
  requires lamina::detail::eigen::EitherOfReals<Lhs, Rhs>
struct unary_evaluator<SparseView<Product<Lhs, Rhs, Options>>, IteratorBased>
    : lamina::detail::eigen::Evaluated<typename SparseView<Product<Lhs, Rhs, Options>>::PlainObject> {
  using View = SparseView<Product<Lhs, Rhs, Options>>;
  explicit unary_evaluator(const View& view)
      : unary_evaluator::Evaluated(
            typename View::PlainObject(view.nestedExpression()).pruned(view.reference(), view.epsilon())) {}
};

// The outer product of a sparse and a dense vector.
template <class Lhs, class Rhs>
  requires lamina::detail::eigen::EitherOfReals<Lhs, Rhs>
struct product_evaluator<Product<Lhs, Rhs, DefaultProduct>, OuterProduct, SparseShape, DenseShape>
    : lamina::detail::eigen::SparseOuterProduct<Product<Lhs, Rhs>> {
  using product_evaluator::SparseOuterProduct::SparseOuterProduct;
};
template <class Lhs, class Rhs>
  requires lamina::detail::eigen::EitherOfReals<Lhs, Rhs>
struct product_evaluator<Product<Lhs, Rhs, DefaultProduct>, OuterProduct, DenseShape, SparseShape>
    : lamina::detail::eigen::SparseOuterProduct<Product<Lhs, Rhs>> {
  using product_evaluator::SparseOuterProduct::SparseOuterProduct;
};

}  // namespace internal

// Eigen's rankUpdate takes a factor of 0 as a request to overwrite the matrix. Here only a constant is one. The view of
// a constant matrix does all that does not write.
template <lamina::detail::eigen::OfReals M, unsigned Triangle>
  requires(!std::is_const_v<M>)
class SparseSelfAdjointView<M, Triangle> : public SparseSelfAdjointView<const M, Triangle> {
 public:
  explicit SparseSelfAdjointView(M& matrix) : SparseSelfAdjointView<const M, Triangle>(matrix), writable_(matrix) {}
  SparseSelfAdjointView(const SparseSelfAdjointView&) = default;
  ~SparseSelfAdjointView() = default;

  using SparseSelfAdjointView<const M, Triangle>::matrix;
  M& matrix() { return writable_; }

  template <class U>
  SparseSelfAdjointView& rankUpdate(const SparseMatrixBase<U>& u, const lamina::Real& alpha = 1) {
    const typename M::PlainObject square = u * u.transpose();
    if (lamina::detail::is_constant(alpha, 0)) writable_ = square.template triangularView<Triangle>();
    else writable_ += alpha * square.template triangularView<Triangle>();
    return *this;
  }

  template <class Source, int SourceTriangle>
  SparseSelfAdjointView& operator=(const SparseSymmetricPermutationProduct<Source, SourceTriangle>& source) {
    internal::call_assignment_no_alias_no_transpose(*this, source);
    return *this;
  }
  template <class Source, unsigned SourceTriangle>
  SparseSelfAdjointView& operator=(const SparseSelfAdjointView<Source, SourceTriangle>& source) {
    *this = source.twistedBy(PermutationMatrix<Dynamic, Dynamic, typename M::StorageIndex>());
    return *this;
  }
  SparseSelfAdjointView& operator=(const SparseSelfAdjointView& source) {
    if (this != &source) operator= <M, Triangle>(source);
    return *this;
  }

 private:
  typename internal::ref_selector<M>::non_const_type writable_;
};

template <class, class>
class SparseLU;

// Eigen asserts if a failed factorisation is used. Under `branches` the path of a failure runs for every input, so it
// throws instead, which counts only where that path is taken.
template <lamina::detail::eigen::OfReals M, class Ordering>
  requires(!lamina::detail::eigen::is_renamed<Ordering>)
class SparseLU<M, Ordering> : public SparseLU<M, lamina::detail::eigen::Renamed<Ordering>> {
  using General = SparseLU<M, lamina::detail::eigen::Renamed<Ordering>>;

 public:
  using General::General;

  template <class Rhs>
  auto solve(const Rhs& b) const {
    require_factors();
    return General::solve(b);
  }
  auto transpose() {
    require_factors();
    return General::transpose();
  }
  auto adjoint() {
    require_factors();
    return General::adjoint();
  }
  lamina::Real determinant() {
    require_factors();
    return General::determinant();
  }
  lamina::Real absDeterminant() {
    require_factors();
    return General::absDeterminant();
  }
  lamina::Real logAbsDeterminant() const {
    require_factors();
    return General::logAbsDeterminant();
  }
  lamina::Real signDeterminant() {
    require_factors();
    return General::signDeterminant();
  }

 private:
  void require_factors() const {
    if (this->info() != Success)
      throw lamina::LinalgError("Eigen::SparseLU: the matrix is singular; ask info() before using the factors");
  }
};

}  // namespace Eigen
