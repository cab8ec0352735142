#pragma once

#include <span>

#include "src/graph/graph.hpp"
#include "transforms/sparse/pattern.hpp"

namespace lamina::detail::sparse {

// Runs a graph on recorded arguments, and gives the elements of its one output at these concrete row-major positions.
//
// The positions may be cut into lines: the entries of each row of a Jacobian. If the output is elementwise in constants
// and in values that a line shares, as for a stencil with a pointwise nonlinearity, no other element is computed.
Tensor record_elements(const Graph& graph, const TensorList& arguments, const Tensor& positions,
                       std::span<const Line> line_starts);

}  // namespace lamina::detail::sparse
