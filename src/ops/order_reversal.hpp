#pragma once

#include "src/ops/building_blocks.hpp"

namespace lamina::detail {

// Its own inverse, and exact in every dtype. So a minimum is the mirror image of the maximum of the mirror images.
inline Tensor mirror_image(const Tensor& x) { return unary(is_floating(x.dtype()) ? UnaryFn::Neg : UnaryFn::Not, x); }

}  // namespace lamina::detail
