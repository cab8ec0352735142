#pragma once

#include <optional>

#include "src/core/lists.hpp"
#include "src/graph/graph.hpp"

// Tables of which a graph reads or writes only a few elements, and which are therefore best updated in place.
namespace lamina::detail {

// Null for an input or a constant. The variables must be numbered in the order of the nodes.
const Node* producer_of(const Graph& graph, Var var);

// The variable that this one is a reshape of, or else itself.
Var before_reshapes(const Graph& graph, Var var);

// The operand that a result of a loop or a cond is, but for a few writes.
std::optional<std::size_t> updated_operand(const Primitive& primitive, std::size_t result);

// For each input, whether the graph gathers a few elements of it, at any depth.
Flags sparsely_read_inputs(const Graph& graph);

// Moves nodes ahead of the writes that lead from an input to an output, where they can go. So the old value of a table
// is dead when it is written to, even in a swap. The variables keep their numbers.
void hoist_above_updates(Graph& graph);

}  // namespace lamina::detail
