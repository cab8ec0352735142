#pragma once

#include "src/core/lists.hpp"
#include "src/graph/graph.hpp"

namespace lamina::detail {

// Both take the inputs of one graph. `each` takes the outputs of `once` in front of those, and gives that graph's.
struct Hoisted {
  GraphPtr once, each;
};

// Loop-invariant code motion, for a graph that runs many times with only the flagged inputs changing. `once` reads none
// of those. Views and what follows from constants alone stay in `each`, and effects keep their order.
Hoisted hoist_shared(const Graph& graph, const Flags& changes);

}  // namespace lamina::detail
