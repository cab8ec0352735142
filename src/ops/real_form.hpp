#pragma once

#include "src/ops/building_blocks.hpp"

// The real form of a complex matrix has the block [[x, -y], [y, x]] for each x + i y. That of a product, an inverse or
// a conjugate transpose follows from the others' alike.
namespace lamina::detail {

// [..., m, n] to [..., 2 m, 2 n], and back.
Tensor real_form(const Tensor& a);
Tensor from_real_form(const Tensor& form);
// The first column of each block, [..., 2 m, n], which is how a real form takes and gives vectors; and back.
Tensor real_columns(const Tensor& b);
Tensor from_real_columns(const Tensor& columns);

// The conjugate transpose. The matrices may be real.
Tensor adjoint_of(const Tensor& a);

// Each value of a real form comes twice. Their mean has the right derivative also where more are equal.
Tensor means_of_pairs(const Tensor& values);

}  // namespace lamina::detail
