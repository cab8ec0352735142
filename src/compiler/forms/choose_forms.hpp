#pragma once

#include <unordered_map>
#include <vector>

#include "src/compiler/forms/form.hpp"
#include "src/compiler/ir/flow.hpp"
#include "src/graph/graph.hpp"

namespace lamina::detail::compiler {

// A form for each variable of a graph, and of the graphs inside it.
struct Forms {
  std::vector<Form> variables;
  std::unordered_map<const Node*, std::vector<Forms>> bodies;
};

// Chooses forms that agree across ops, so that these can share loops. Any choice gives the same results.
Forms choose_forms(const Graph& graph, Flow& flow);

}  // namespace lamina::detail::compiler
