#pragma once

#include "src/graph/graph.hpp"

namespace lamina::detail {

// The graph with each Fft as products with small matrices, for exported C, which can call no library.
GraphPtr with_ffts_as_products(const GraphPtr& graph);

}  // namespace lamina::detail
