#pragma once

#include <string_view>

#include "src/primitives/signature.hpp"

namespace lamina::detail {

// The leaves of a solver's unknowns, which it works on as one vector of their widest dtype.
class Unknowns {
 public:
  // A DTypeError that names the parameter, unless the leaves are all floating.
  Unknowns(std::string_view parameter, const TensorList& leaves);

  const TypeList& types() const { return types_; }
  DType narrowest_dtype() const { return narrowest_; }
  // The inverse of flat_ravel, along the last axis.
  TensorList leaves_from(const Tensor& vectors) const;

 private:
  TypeList types_;
  DType narrowest_ = float64;
};

}  // namespace lamina::detail
