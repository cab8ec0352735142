#pragma once

#include "src/ops/building_blocks.hpp"

// Complex matrices. Most is done on the real form of a matrix, which has the block [[x, -y], [y, x]] for each x + i y,
// since that of a product, an inverse or a conjugate transpose follows from the others' alike. The factorisations that
// it does not determine are ComplexFactors.
namespace lamina::detail {

// [..., m, n] to [..., 2 m, 2 n], and back.
Tensor real_form(const Tensor& a);
Tensor from_real_form(const Tensor& form);
// The first column of each block, [..., 2 m, n], which is how a real form takes and gives vectors; and back.
Tensor real_columns(const Tensor& b);
Tensor from_real_columns(const Tensor& columns);

// The conjugate transpose. The matrices may be real.
Tensor adjoint_of(const Tensor& a);

// The results of ComplexFactors, with the complex ones as complex tensors.
TensorList complex_factors(Factorisation kind, const Tensor& a);
bool is_complex_result(Factorisation kind, std::size_t position);

// The part of bind_complex for the primitives of linear algebra. It is empty for any other.
TensorList bind_complex_linalg(const Primitive& primitive, const Inputs& inputs);

}  // namespace lamina::detail
