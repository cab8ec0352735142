#pragma once

#include <vector>

#include "src/compiler/compile.hpp"
#include "src/compiler/ir/flow.hpp"

// From a flow to a program, in the order that they run.
namespace lamina::detail::compiler {

// Multiplies by a reciprocal where one serves many divisions.
void share_reciprocals(Flow& flow);

// Which items an output or an effect needs.
std::vector<bool> find_live_items(const Flow& flow);

// The same, given the items and the buffers that are needed to begin with.
std::vector<bool> find_needed_items(const Flow& flow, std::vector<Id> items, const std::vector<Id>& buffers);

// Rewrites each sum of products as a chain of multiply-adds.
void fuse_multiply_adds(Flow& flow, std::vector<bool>& live);

// Makes the steps: items with the same axes share a nest, and neighbours that share a long axis go in Tiles.
void fuse(Flow& flow, const std::vector<bool>& live);

// Sizes the tiles, and gives each worker its own copy of what only a tile needs or all tiles add to.
void shape_tiles(Flow& flow, const Target& target);

// Gives the buffers their strides, and packs the constants.
void lay_out_buffers(Flow& flow);

// Orders the loops of each nest and picks its lanes, after filling the buffers that need it.
void arrange_loops(Flow& flow, const Target& target);

// Places the buffers in the workspace, reusing the memory of those that are done with.
void plan_memory(Flow& flow);

inline constexpr std::int64_t line_bytes = 64;
// Strides that are multiples of this would crowd into a few sets of the cache.
inline constexpr std::int64_t crowding_bytes = 1024;

inline std::int64_t element_bytes(const Buffer& buffer) { return static_cast<std::int64_t>(size_of(buffer.dtype)); }

inline Axes axes_in(const Address& address) {
  Axes axes;
  for (const Affine& index : address.index) axes = united(axes, index.axes());
  return axes;
}

// Roughly the cycles that one position of an instruction takes, times the lanes of a vector.
double cost_of(const Instruction& instruction);
// The same for one term of a Product.
inline constexpr double product_cost = 0.5;

}  // namespace lamina::detail::compiler
