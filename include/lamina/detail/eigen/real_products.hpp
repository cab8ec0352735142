#pragma once

#include <Eigen/Core>

#include "lamina/detail/eigen/real_matrix.hpp"

// One loop takes the place of Eigen's blocked kernels. Those cast a scalar factor to the type of one operand, skip a
// factor that is 1, and mostly do not mix doubles with Reals.
namespace lamina::detail::eigen {

template <class Lhs, class Rhs>
concept EitherOfReals = OfReals<Lhs> || OfReals<Rhs>;

inline void accumulate(Real& sum, const Real& term) { sum = is_constant(sum, 0) ? term : sum + term; }

constexpr bool is_in_part(int part, Eigen::Index i, Eigen::Index j) {
  if (i == j) return (part & (Eigen::UnitDiag | Eigen::ZeroDiag)) == 0;
  return (part & (i > j ? Eigen::Lower : Eigen::Upper)) != 0;
}

// result += scale a b, in that part of the result. A constant zero contributes nothing.
template <class Result, std::same_as<RealMatrix> Factor>
void add_product(Result& result, const Factor& a, const Factor& b, const Real& scale,
                 int part = Eigen::Lower | Eigen::Upper) {
  for (Eigen::Index j = 0; j < b.cols(); ++j) {
    for (Eigen::Index i = 0; i < a.rows(); ++i) {
      if (!is_in_part(part, i, j)) continue;
      Real sum = 0;
      for (Eigen::Index k = 0; k < a.cols(); ++k)
        if (!is_constant(a(i, k), 0) && !is_constant(b(k, j), 0)) accumulate(sum, a(i, k) * b(k, j));
      if (!is_constant(sum, 0)) accumulate(result.coeffRef(i, j), is_constant(scale, 1) ? sum : scale * sum);
    }
  }
}

template <class Lhs, class Rhs>
struct RealProduct : Eigen::internal::generic_product_impl_base<Lhs, Rhs, RealProduct<Lhs, Rhs>> {
  template <class Result>
  static void scaleAndAddTo(Result& result, const Lhs& lhs, const Rhs& rhs, const Real& scale) {
    add_product(result, to_reals(lhs), to_reals(rhs), scale);
  }
};

template <int Part>
struct RealProductInTriangle {
  template <class Result, class Product>
  static void run(Result& result, const Product& product, const Real& scale, bool adds) {
    if (!adds) result.template triangularView<Part>().setZero();
    add_product(result, to_reals(product.lhs()), to_reals(product.rhs()), scale, Part);
  }
};

// result += scale u uᵀ, where a vector counts as a column.
template <int Part>
struct RealRankUpdate {
  template <class Result, class U>
  static void run(Result& result, const U& update, const Real& scale) {
    auto u = to_reals(update);
    if (U::IsVectorAtCompileTime) u.resize(u.size(), 1);
    add_product(result, u, to_reals(u.transpose()), scale, Part);
  }
};

}  // namespace lamina::detail::eigen

// Each repeats the arguments of one of Eigen's specialisations, and wins by its constraint.
namespace Eigen {
namespace internal {

#define LAMINA_DENSE_PRODUCT(KIND)                                                                                     \
  template <class Lhs, class Rhs>                                                                                      \
    requires lamina::detail::eigen::EitherOfReals<Lhs, Rhs>                                                            \
  struct generic_product_impl<Lhs, Rhs, DenseShape, DenseShape, KIND> : lamina::detail::eigen::RealProduct<Lhs, Rhs> { \
  }
LAMINA_DENSE_PRODUCT(GemvProduct);
LAMINA_DENSE_PRODUCT(GemmProduct);
#undef LAMINA_DENSE_PRODUCT

#define LAMINA_VIEW_PRODUCT(LHS_SHAPE, RHS_SHAPE)           \
  template <class Lhs, class Rhs, int Kind>                 \
    requires lamina::detail::eigen::EitherOfReals<Lhs, Rhs> \
  struct generic_product_impl<Lhs, Rhs, LHS_SHAPE, RHS_SHAPE, Kind> : lamina::detail::eigen::RealProduct<Lhs, Rhs> {}
LAMINA_VIEW_PRODUCT(TriangularShape, DenseShape);
LAMINA_VIEW_PRODUCT(DenseShape, TriangularShape);
LAMINA_VIEW_PRODUCT(SelfAdjointShape, DenseShape);
LAMINA_VIEW_PRODUCT(DenseShape, SelfAdjointShape);
#undef LAMINA_VIEW_PRODUCT

}  // namespace internal

template <lamina::detail::eigen::OfReals Result, class Product, int Part>
struct general_product_to_triangular_selector<Result, Product, Part, true>
    : lamina::detail::eigen::RealProductInTriangle<Part> {};
template <lamina::detail::eigen::OfReals Result, class Product, int Part>
struct general_product_to_triangular_selector<Result, Product, Part, false>
    : lamina::detail::eigen::RealProductInTriangle<Part> {};

template <lamina::detail::eigen::OfReals Result, class U, int Part>
struct selfadjoint_product_selector<Result, U, Part, true> : lamina::detail::eigen::RealRankUpdate<Part> {};
template <lamina::detail::eigen::OfReals Result, class U, int Part>
struct selfadjoint_product_selector<Result, U, Part, false> : lamina::detail::eigen::RealRankUpdate<Part> {};

}  // namespace Eigen
