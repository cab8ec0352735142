#pragma once

#include <optional>

#include "src/graph/graph.hpp"

namespace lamina::detail {

// Gives a graph to inline in place of a node, on the node's operands. Or it gives none, and may change the primitive.
using Expansion = FunctionRef<std::optional<Graph>(Node&)>;

Graph with_nodes_expanded(const Graph& graph, Expansion expansion);

}  // namespace lamina::detail
