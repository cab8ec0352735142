#pragma once

#include <optional>

#include "src/graph/graph.hpp"

namespace lamina::detail {

// Demand propagation: what only small gathers need is computed just at the elements that they read. A gather moves up
// through elementwise ops, reshapes, broadcasts, reductions and matrix products, in bodies too. None if none moves.
std::optional<Graph> with_gathers_first(const Graph& graph);

}  // namespace lamina::detail
