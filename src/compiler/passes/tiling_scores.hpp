#pragma once

#include <unordered_map>

#include "src/compiler/passes/dependence_graph.hpp"

namespace lamina::detail::compiler {

// For each axis of a scope, about how much work one loop over its tiles would cover.
std::unordered_map<Axis, double> tiling_scores(const Flow& flow, const DependenceGraph& dependences, Id scope);

}  // namespace lamina::detail::compiler
