#pragma once

#include "src/core/lists.hpp"
#include "src/primitives/primitive.hpp"

namespace lamina::detail {

// The result of a primitive, written in others whose series are quadratic in the order and right at every point. It is
// undefined if the primitive needs no such spelling. `varies` says which operands are series.
Tensor spelled_for_series(const Primitive& primitive, const Inputs& operands, const Flags& varies);

}  // namespace lamina::detail
