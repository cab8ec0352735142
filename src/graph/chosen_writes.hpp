#pragma once

#include <optional>

#include "src/graph/graph.hpp"

namespace lamina::detail {

// A select between tables that differ by a few writes, as a batched cond or while_loop makes, goes through all their
// elements. This makes the writes in either case, and selects what they write. A select that writes a few fixed
// positions of such a table becomes a Scatter too. Gives none if there is no such select.
// The result's variables are not numbered in order.
std::optional<Graph> with_writes_chosen(const Graph& graph);

}  // namespace lamina::detail
