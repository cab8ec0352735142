#pragma once

#include <vector>

#include "src/compiler/forms/dim_links.hpp"

namespace lamina::detail::compiler {

struct ChosenForms {
  Forms forms;
  // Of each axis that they name; see AxisFacts.
  std::vector<std::int64_t> extents;
  std::vector<double> log_strides;
  bool spares_code = false;  // They were chosen with a share below 1.
};

// Chooses forms that agree across ops, so that these can share loops. Any choice gives the same results. With a
// share below 1, it loops over more, until its estimate of the instructions is down to that share.
ChosenForms choose_forms(const Graph& graph, double share = 1);

}  // namespace lamina::detail::compiler
