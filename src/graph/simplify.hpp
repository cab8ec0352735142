#pragma once

#include "src/graph/graph.hpp"

namespace lamina::detail {

// An equivalent graph with the same inputs: equal constants and computations merged, identities and dead nodes dropped.
// Operands that control flow only passes on go round it, and reads come before writes. Every rewrite keeps each bit of
// every result and all derivatives. It takes about linear time.
Graph simplify(const Graph& graph);

// The graph with other outputs, less what neither they nor an effect need: nodes, and results of control flow.
Graph with_outputs(const Graph& graph, const Vars& outputs);

// For each input, whether a node or an output reads it.
std::vector<bool> used_inputs(const Graph& graph);

}  // namespace lamina::detail
