#pragma once

#include "src/dispatch/trace_context.hpp"
#include "src/graph/graph.hpp"

namespace lamina::detail {

// A graph whose last inputs are the tensors that it captured.
struct Closure {
  GraphPtr graph;
  TensorList captures;
  Dependencies dependencies{};
};

}  // namespace lamina::detail
