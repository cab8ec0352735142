#pragma once

#include <vector>

#include "src/compiler/forms/dim_links.hpp"

namespace lamina::detail::compiler {

struct ChosenForms {
  Forms forms;
  // Of each axis that they name; see AxisFacts.
  std::vector<std::int64_t> extents;
  std::vector<double> log_strides;
};

// Chooses forms that agree across ops, so that these can share loops. Any choice gives the same results.
ChosenForms choose_forms(const Graph& graph);

}  // namespace lamina::detail::compiler
