#pragma once

#include "transforms/provenance/provenance.hpp"

// Abs, Hypot and Norm are roots r = sqrt(q) of a sum of squares, with a kink at 0 that (a r)(b r) = a b q does not
// have.
namespace lamina::detail {

// How the layer that follows the roots finds the provenance of a tensor.
using ProvenanceOf = FunctionRef<const Provenance&(const Tensor&)>;

// `operands` says which of them are such multiples.
bool makes_multiple_of_root(const Primitive& primitive, const Flags& operands);

// A MatMul of a row and a column, and the sum of products that it is.
bool is_inner_product(const Primitive& primitive, const TensorList& operands);
Tensor inner_product_as_sum(const TensorList& operands);

// The result, written with q, if the primitive multiplies a root by itself; otherwise undefined.
Tensor even_power_of_root(ProvenanceOf past_of, const Primitive& primitive, const TensorList& operands,
                          FunctionRef<Tensor()> by_chain_rule);

}  // namespace lamina::detail
