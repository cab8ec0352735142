#pragma once

#include <vector>

#include "src/compiler/ir/flow.hpp"

namespace lamina::detail::compiler {

// What must run before what, among the items that are not leaves. Every edge is within one scope: an item in a
// loop or a branch is represented by the compound that holds it. The items' numbers are in an order that could run.
struct DependenceGraph {
  struct BufferUse {
    Id item;
    Id address;  // Or no_id, if the use is inside the item.
  };

  explicit DependenceGraph(const Flow& flow);

  // Whether the reader needs only the tile of the buffer that is written with its own.
  bool reads_same_tile(const Flow& flow, Id buffer, const BufferUse& reader, Axis axis) const;

  std::vector<std::vector<Id>> members;  // By scope.
  // By item:
  std::vector<std::vector<Id>> users, followers, written;
  std::vector<int> predecessors;  // Items and buffers.
  // By buffer:
  std::vector<std::vector<BufferUse>> writers, readers;
};

}  // namespace lamina::detail::compiler
