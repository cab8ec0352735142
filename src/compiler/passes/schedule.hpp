#pragma once

#include <vector>

#include "src/compiler/passes/dependencies.hpp"

namespace lamina::detail::compiler {

// LLVM's time grows faster than the size of straight-line code, so a longer nest is cut up.
inline constexpr std::size_t max_group_items = 3000;

// One compound, or instructions with the same axes.
struct Group {
  std::vector<Id> items;
  // Neighbours with the same pass go through the tiles of one axis together.
  Id pass = no_id;
  Axis tiled = 0;
  bool holds_calls = false;  // Of maths functions, and nothing else.
};

// The items of a scope in an order that can run, in as few groups as a greedy choice gives.
std::vector<Group> schedule(const Flow& flow, Dependencies& dependencies, Id scope);

}  // namespace lamina::detail::compiler
