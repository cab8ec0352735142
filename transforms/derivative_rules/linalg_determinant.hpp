#pragma once

#include <cstdint>

#include "lamina/tensor.hpp"

namespace lamina::detail {

// Up to this size the adjugate has a closed form.
inline constexpr std::int64_t closed_form_size = 3;

// det(a) a^-1 of real or complex matrices, with the pending derivatives right at any rank.
Tensor adjugate(const Tensor& a);

// det(a) of larger matrices, in other primitives. All its pending derivatives are right at any rank, at a cost
// polynomial in their order.
Tensor determinant_at_any_rank(const Tensor& a);

}  // namespace lamina::detail
