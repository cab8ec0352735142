#pragma once

#include <string>

#include "src/graph/graph.hpp"

namespace lamina::detail {

// One line for each node, with bodies indented under theirs.
std::string to_text(const Graph& graph);

// The same as a Graphviz digraph, with a cluster for each body.
std::string to_graphviz(const Graph& graph);

// The nodes of a graph and of the graphs inside it.
std::size_t count_nodes(const Graph& graph);

}  // namespace lamina::detail
