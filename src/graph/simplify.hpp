#pragma once

#include "src/graph/graph.hpp"

namespace lamina::detail {

// An equivalent graph with the same inputs: equal constants and computations merged, identities and dead nodes dropped.
// Every rewrite keeps each bit of every result and all derivatives. It takes linear time.
Graph simplify(const Graph& graph);

// The graph with other outputs, less the nodes that neither they nor an effect need.
Graph with_outputs(const Graph& graph, const Vars& outputs);

}  // namespace lamina::detail
