#pragma once

#include <Eigen/SparseCore>
#include <concepts>

#include "lamina/detail/eigen/real_matrix.hpp"

// Triangular solves, dense and sparse, that skip an element of the solution only if it is a constant zero.
namespace lamina::detail::eigen {

// Overwrites b with the solution of a x = b, by substitution down or up the columns of a.
template <class Triangle, class Rhs>
void substitute(const Triangle& a, int mode, Rhs&& b) {
  const bool is_lower = (mode & Eigen::Lower) != 0;
  for (Eigen::Index j = 0; j < b.cols(); ++j) {
    for (Eigen::Index step = 0; step < a.cols(); ++step) {
      const Eigen::Index k = is_lower ? step : a.cols() - 1 - step;
      Real& x = b.coeffRef(k, j);
      if (is_constant(x, 0)) continue;
      if ((mode & Eigen::UnitDiag) == 0) x /= a.coeff(k, k);
      for (typename Triangle::InnerIterator entry(a, k); entry; ++entry)
        if (is_lower ? entry.row() > k : entry.row() < k) b.coeffRef(entry.row(), j) -= entry.value() * x;
    }
  }
}

template <int Side, int Mode>
struct DenseSubstitution {
  template <class Lhs, class Rhs>
  static void run(const Lhs& a, Rhs& b) {
    if constexpr (Side == Eigen::OnTheLeft) substitute(to_reals(a), Mode, b);
    else substitute(to_reals(a.transpose()), Mode ^ (Eigen::Lower | Eigen::Upper), b.transpose());
  }
};

template <int Mode>
struct SparseSubstitution {
  template <class Lhs, class Rhs>
  static void run(const Lhs& a, Rhs& b) {
    // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): `a` may be any sparse expression.
    const Eigen::SparseMatrix<typename Lhs::Scalar, Eigen::ColMajor, typename Lhs::StorageIndex> columns = a;
    if constexpr (std::same_as<typename Rhs::StorageKind, Eigen::Dense>) {
      substitute(columns, Mode, b);
    } else {
      auto x = to_reals(b);
      substitute(columns, Mode, x);
      b = x.sparseView();
    }
  }
};

}  // namespace lamina::detail::eigen

namespace Eigen::internal {

template <class Lhs, lamina::detail::eigen::OfReals Rhs, int Side, int Mode>
struct triangular_solver_selector<Lhs, Rhs, Side, Mode, NoUnrolling, 1>
    : lamina::detail::eigen::DenseSubstitution<Side, Mode> {};
template <class Lhs, lamina::detail::eigen::OfReals Rhs, int Side, int Mode>
struct triangular_solver_selector<Lhs, Rhs, Side, Mode, NoUnrolling, Dynamic>
    : lamina::detail::eigen::DenseSubstitution<Side, Mode> {};
template <class Lhs, lamina::detail::eigen::OfReals Rhs, int Mode>
struct triangular_solver_selector<Lhs, Rhs, OnTheLeft, Mode, CompleteUnrolling, 1>
    : lamina::detail::eigen::DenseSubstitution<OnTheLeft, Mode> {};
template <class Lhs, lamina::detail::eigen::OfReals Rhs, int Mode>
struct triangular_solver_selector<Lhs, Rhs, OnTheRight, Mode, CompleteUnrolling, 1>
    : lamina::detail::eigen::DenseSubstitution<OnTheRight, Mode> {};

// Eigen's solves with a row-major sparse matrix skip nothing.
template <class Lhs, lamina::detail::eigen::OfReals Rhs, int Mode>
struct sparse_solve_triangular_selector<Lhs, Rhs, Mode, Lower, ColMajor>
    : lamina::detail::eigen::SparseSubstitution<Mode> {};
template <class Lhs, lamina::detail::eigen::OfReals Rhs, int Mode>
struct sparse_solve_triangular_selector<Lhs, Rhs, Mode, Upper, ColMajor>
    : lamina::detail::eigen::SparseSubstitution<Mode> {};
template <class Lhs, lamina::detail::eigen::OfReals Rhs, int Mode, int Triangle>
struct sparse_solve_triangular_sparse_selector<Lhs, Rhs, Mode, Triangle, ColMajor>
    : lamina::detail::eigen::SparseSubstitution<Mode> {};

}  // namespace Eigen::internal
