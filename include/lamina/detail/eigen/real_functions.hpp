#pragma once

#include <Eigen/Core>

#include "lamina/detail/eigen/real_matrix.hpp"
#include "lamina/ops/linalg.hpp"

// The functions of Eigen's unsupported modules that lamina has. Those modules may be included before or after this.
namespace Eigen {

template <lamina::detail::eigen::OfReals M>
struct MatrixExponentialReturnValue<M> : ReturnByValue<MatrixExponentialReturnValue<M>> {
  explicit MatrixExponentialReturnValue(const M& matrix) : input_(matrix) {}

  Index rows() const { return input_.tensor().size(0); }
  Index cols() const { return input_.tensor().size(1); }
  template <class Result>
  void evalTo(Result& result) const {
    input_.assign(result, lamina::linalg::matrix_exp(input_.tensor()));
  }

 private:
  lamina::detail::eigen::PackedMatrix input_;
};

namespace internal {

// For a scalar that it does not know, Eigen takes its approximations for float.
#define LAMINA_SPECIAL_FUNCTION(NAME)                                  \
  template <class>                                                     \
  struct NAME##_impl;                                                  \
  template <>                                                          \
  struct NAME##_impl<lamina::Real> {                                   \
    static lamina::Real run(const lamina::Real& x) { return NAME(x); } \
  }
LAMINA_SPECIAL_FUNCTION(erf);
LAMINA_SPECIAL_FUNCTION(erfc);
LAMINA_SPECIAL_FUNCTION(lgamma);
#undef LAMINA_SPECIAL_FUNCTION

}  // namespace internal
}  // namespace Eigen
