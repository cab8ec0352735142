#pragma once

#include "src/graph/graph.hpp"

namespace lamina::detail {

// A rough count of the scalar operations that running it takes. A rearrangement of elements takes none.
double work_of(const Graph& graph, const Node& node);
double work_of(const Graph& graph);

}  // namespace lamina::detail
