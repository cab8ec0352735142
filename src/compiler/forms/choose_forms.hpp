#pragma once

#include <unordered_map>
#include <vector>

#include "src/compiler/forms/form.hpp"
#include "src/graph/graph.hpp"

namespace lamina::detail::compiler {

// A form for each variable of a graph, and of the graphs inside it.
struct Forms {
  std::vector<Form> variables;
  std::unordered_map<const Node*, std::vector<Forms>> bodies;
};

struct ChosenForms {
  Forms forms;
  // Of each axis that they name; see AxisFacts.
  std::vector<std::int64_t> extents;
  std::vector<double> log_strides;
};

// Chooses forms that agree across ops, so that these can share loops. Any choice gives the same results.
ChosenForms choose_forms(const Graph& graph);

}  // namespace lamina::detail::compiler
