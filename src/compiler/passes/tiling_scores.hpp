#pragma once

#include <unordered_map>

#include "src/compiler/passes/dependencies.hpp"

namespace lamina::detail::compiler {

// For each axis of a scope, about how much work one pass over its tiles would cover.
std::unordered_map<Axis, double> tiling_scores(const Flow& flow, const Dependencies& dependencies, Id scope);

}  // namespace lamina::detail::compiler
