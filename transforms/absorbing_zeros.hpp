#pragma once

#include "src/graph/graph.hpp"

namespace lamina::detail {

// The graph in which an elementwise product with a constant 0 is 0 even if the other factor is not finite, and so is
// any product or quotient of that. It selects, so every back end and every derivative of the graph agrees.
GraphPtr with_absorbing_zeros(const Graph& graph);

}  // namespace lamina::detail
