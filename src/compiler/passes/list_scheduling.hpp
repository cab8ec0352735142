#pragma once

#include <vector>

#include "src/compiler/ir/target.hpp"
#include "src/compiler/passes/dependence_graph.hpp"

namespace lamina::detail::compiler {

// LLVM's time grows faster than the size of straight-line code, so a longer nest is cut up.
inline constexpr std::size_t max_group_items = 3000;

// One compound, or instructions with the same axes.
struct Group {
  std::vector<Id> items;
  // Neighbours with the same tile_loop go through the tiles of one axis together.
  Id tile_loop = no_id;
  Axis tiled = 0;
  bool holds_calls = false;  // Of maths functions, and nothing else.
  std::size_t max_items = max_group_items;
};

// The items of a scope in an order that can run, in as few groups as a greedy choice gives.
std::vector<Group> list_schedule(const Flow& flow, DependenceGraph& dependences, Id scope, const Target& target);

}  // namespace lamina::detail::compiler
