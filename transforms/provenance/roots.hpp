#pragma once

#include "transforms/provenance/provenance.hpp"

// Abs, Hypot and Norm are roots r = sqrt(q) of a sum of squares, with a kink at 0 that (a r)(b r) = a b q does not
// have.
namespace lamina::detail {

// `operands` says which of them are such multiples.
bool makes_multiple_of_root(const Primitive& primitive, const Flags& operands);

// The result, written with q, if the primitive multiplies a root by itself; otherwise undefined.
Tensor even_power_of_root(const ForwardLayer& layer, const Primitive& primitive, const TensorList& operands,
                          FunctionRef<Tensor()> by_chain_rule);

}  // namespace lamina::detail
