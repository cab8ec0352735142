#pragma once

#include "lamina/detail/flat_transforms.hpp"
#include "transforms/derivative_rules/dual.hpp"
#include "transforms/derivative_rules/masked.hpp"

namespace lamina::detail {

// Runs f on dual numbers under a fresh forward layer. Integer and bool tensors carry no tangent.
Duals run_forward(const char* transform, const Duals& arguments, ListFunctionRef f);

// The same for a graph that a primitive holds, in that primitive's rule.
Duals run_forward_on_body(const char* transform, const Duals& arguments, const Graph& body);

// Runs f on tangents that carry masks, and writes out the zeros of its results.
TensorList run_with_masks(const char* transform, std::span<const Masked> tangents, ListFunctionRef f);

// The same as flat_jvp, for tangents that are known to fit.
ValuesAndTangents masked_jvp(const char* transform, FlatFunction f, const TensorList& primals,
                             std::span<const Masked> tangents);

// Each of the user's seeds for a derivative at `point`.
std::vector<Masked> unmasked_seeds(const TensorList& seeds, const TensorList& point);

// Runs the user's function on dual numbers, with zero tangents written out.
ValuesAndTangents run_forward_with_aux(const char* transform, const Duals& arguments, FlatFunction f);

}  // namespace lamina::detail
