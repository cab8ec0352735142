#pragma once

#include "src/core/lists.hpp"
#include "src/dispatch/recorder.hpp"

namespace lamina::detail {

// Which outputs vanish with the flagged inputs. Transposing would drop any other term without noticing, though it
// refuses all else that is not linear.
Flags vanishing_outputs(const Graph& graph, const Flags& inputs);

// Which results of a primitive vanish with the arguments, given which operands do and which are floating.
Flags vanishing_results(const Primitive& primitive, const Flags& operands, const Flags& floating, std::size_t results);

// How many leading operands a primitive adds up, so that each floating one is a term of its result.
std::size_t summed_operands(const Primitive& primitive, std::size_t operands);

// For a term of a tangent that does not depend on the tangents. Only a custom rule can make one that is not zero, and
// that is a TransformError. Zero times infinity is NaN, so that is let through.
void require_no_offset(const Tensor& term);

}  // namespace lamina::detail
