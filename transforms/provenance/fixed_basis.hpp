#pragma once

#include "transforms/provenance/provenance.hpp"

namespace lamina::detail {

// The result of a step that makes a whole, computed again with V held fixed and f(w) replaced by a matrix function. A
// whole does not depend on the basis, so this is the same function. Undefined if the chain rule is to be kept.
Tensor whole_in_fixed_basis(const ForwardLayer& layer, const Primitive& primitive, const TensorList& operands);

}  // namespace lamina::detail
