#pragma once

#include <vector>

#include "src/dispatch/recorder.hpp"
#include "transforms/derivative_rules/cotangent.hpp"

namespace lamina::detail {

// A zero has no value.
using Cotangents = std::vector<Cotangent>;

// Runs a linear graph backwards. Its last inputs are the residuals, and it gives the cotangents of the others. If
// it communicates, they are those of all the ranks together; see collectives.hpp.
TensorList run_backward_dense(const Graph& graph, const TensorList& residuals, std::span<const Cotangent> cotangents);

// Of a graph that is linear in the inputs left undefined, the cotangents of those, with their masks unless
// nothing `beyond` them needs any.
Cotangents transpose_graph(const Graph& graph, const TensorList& inputs, std::span<const Cotangent> cotangents,
                           Hazard beyond = Hazard::Slopes);

}  // namespace lamina::detail
