#pragma once

#include <vector>

#include "src/compiler/ir/flow.hpp"
#include "src/compiler/ir/target.hpp"

// From a flow to a program, in the order that they run.
namespace lamina::detail::compiler {

// Which items an output or an effect needs.
std::vector<bool> find_live_items(const Flow& flow);

// The same, given the items and the buffers that are needed to begin with.
std::vector<bool> find_needed_items(const Flow& flow, std::vector<Id> items, const std::vector<Id>& buffers);

// Which items reach something that could magnify their last bit: a divisor, a root, a logarithm, a comparison, a call.
std::vector<bool> find_sensitive_items(const Flow& flow, const std::vector<bool>& live);

// Contracts products into sums, where that is safe.
void fuse_multiply_adds(Flow& flow, std::vector<bool>& live);

// Makes the steps: items with the same axes share a nest, and neighbours that share a long axis go in Tiles.
void fuse(Flow& flow, const std::vector<bool>& live);

// Sizes the tiles, and gives each worker its own copy of what only a tile needs or all tiles add to.
void shape_tiles(Flow& flow, const Target& target);

// Gives the buffers their strides, and packs the constants.
void lay_out_buffers(Flow& flow);

// Orders the loops of each nest and picks its lanes.
void order_loops(Flow& flow, const Target& target);

// Gives a compensation to each sum that is added to in memory very many times.
void compensate_long_sums(Flow& flow, const Target& target);

// Marks the nests that should write large outputs past the cache.
void stream_outputs(Program& program, const Target& target);

// Gives each buffer its initial value just before its first use, unless that use can as well overwrite it.
void fill_buffers(Flow& flow, const Target& target);

// Spares the nests the products with the zeros of a constant.
void skip_constant_zeros(Flow& flow, const Target& target);

// Places the buffers in the workspace, reusing the memory of those that are done with.
void plan_memory(Flow& flow);

}  // namespace lamina::detail::compiler
