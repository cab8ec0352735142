#pragma once

#include "src/core/lists.hpp"
#include "src/dispatch/recorder.hpp"

namespace lamina::detail {

// Whether a result may hold a term that is no multiple of the arguments. Transposing would drop such a term without
// noticing, though it refuses all else that is not linear.
bool may_add_offset(const Closure& closure);

// Which results of a primitive vanish with the arguments, given which operands do and which are floating.
Flags vanishing_results(const Primitive& primitive, const Flags& operands, const Flags& floating, std::size_t results);

// Whether a tensor is known to be all zeros without a look at each element.
bool is_zero_splat(const Tensor& x);

// How many leading operands a primitive adds up, so that each floating one is a term of its result.
std::size_t summed_operands(const Primitive& primitive, std::size_t operands);

// For a term of a tangent that does not depend on the tangents. Only a custom rule can make one that is not zero, and
// that is a TransformError. Zero times infinity is NaN, so that is let through.
void require_no_offset(const Tensor& term);

}  // namespace lamina::detail
