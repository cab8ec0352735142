#pragma once

#include "src/graph/graph.hpp"

namespace lamina::detail::sparse {

// The same function, with what a cond computes from integers alone computed before it. Reverse mode saves a branch's
// indices, and one that came out of the cond would not be known to the pattern, though the step's number is.
GraphPtr with_indices_before_branches(const Graph& graph);

}  // namespace lamina::detail::sparse
