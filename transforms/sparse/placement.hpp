#pragma once

#include "src/graph/graph.hpp"

namespace lamina::detail::sparse {

// The same function with all its tensors on one device. Patterns and colours are found on the CPU, so a function on a
// GPU goes there, and the program for its entries comes back.
GraphPtr placed_on(const Graph& graph, Device device);

}  // namespace lamina::detail::sparse
