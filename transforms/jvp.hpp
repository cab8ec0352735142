#pragma once

#include "lamina/detail/flat_transforms.hpp"
#include "transforms/derivative_rules/dual.hpp"

namespace lamina::detail {

// Runs f on dual numbers under a fresh forward layer. Integer and bool tensors carry no tangent.
Duals run_forward(const char* transform, const Duals& arguments, ListFunctionRef f);

// The same for a graph that a primitive holds, in that primitive's rule.
Duals run_forward_on_body(const char* transform, const Duals& arguments, const Graph& body);

// The same for the user's function, with zero tangents written out.
ValuesAndTangents run_forward_with_aux(const char* transform, const Duals& arguments, FlatFunction f);

}  // namespace lamina::detail
