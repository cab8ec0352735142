#pragma once

#include "src/graph/graph.hpp"
#include "transforms/saved/values.hpp"

// Graphs in a saved kernel. They are only ever run, so what just serves a derivative is left out.
namespace lamina::detail::saved {

// A TransformError for what holds the user's own code.
Json graph_json(const Graph& graph, ArrayWriter& arrays);
Json primitive_json(const Primitive& primitive, ArrayWriter& arrays);

GraphPtr graph_in(const Json& graph, const ArrayReader& arrays);
Primitive primitive_in(const Json& node, const ArrayReader& arrays);

}  // namespace lamina::detail::saved
