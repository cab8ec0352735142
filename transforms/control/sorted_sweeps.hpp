#pragma once

#include "src/graph/graph.hpp"

namespace lamina::detail {

// A ragged batch of Sweeps takes the time and memory of its longest example for every example. Where that one is long,
// this sorts the examples by their steps, and runs them in chunks that each stop with their own longest. The graph is
// only for running: it may allocate, and its indices hide that the examples are independent.
GraphPtr with_sorted_sweeps(const GraphPtr& graph);

}  // namespace lamina::detail
