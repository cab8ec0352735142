#pragma once

#include "src/ops/real_form.hpp"

// Complex matrices. Most is done on their real form. The factorisations that it does not determine are ComplexFactors.
namespace lamina::detail {

// The results of ComplexFactors, with the complex ones as complex tensors.
TensorList complex_factors(Factorisation kind, const Tensor& a);
bool is_complex_result(Factorisation kind, std::size_t position);

// For each matrix, the size up to which one of its values, or a gap between two, is rounding alone.
Tensor resolution_of_values(const Tensor& values);

// The part of bind_complex for the primitives of linear algebra. It is empty for any other.
TensorList bind_complex_linalg(const Primitive& primitive, const Inputs& inputs);

}  // namespace lamina::detail
