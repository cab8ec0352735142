#pragma once

#include "src/compiler/ir/flow.hpp"
#include "src/compiler/ir/schedule.hpp"
#include "src/compiler/ir/target.hpp"

// From a flow to a program, in the order that they run.
namespace lamina::detail::compiler {

// Drops the items that no output or effect needs. The passes after it take every item to be live.
Flow eliminate_dead_code(Flow flow);

// Strength reduction: the quotients by one number in a derivative become products with its reciprocal.
Flow share_reciprocals(Flow flow);

// Floating-point contraction: products and sums become multiply-adds, where that is safe.
Flow contract_multiply_adds(Flow flow);

// Loop interchange and register promotion: a Loop whose positions are independent becomes the InnerLoop of a nest.
Flow promote_carries(Flow flow, const Target& target);

// Loop fusion: items with the same axes share a nest, and neighbours that share a long axis go in Tiles.
Schedule fuse(Flow flow, const Target& target);

// Sizes the tiles for the cache, contracts the arrays that only a tile needs, and privatises what all tiles add to.
Schedule size_tiles(Schedule schedule, const Target& target);

// Gives the buffers their strides, and packs the constants.
Schedule lay_out_buffers(Schedule schedule);

// Loop interchange and vectorisation: orders the loops of each nest, and picks its lanes.
Schedule order_loops(Schedule schedule, const Target& target);

// Gives Kahan's compensation to each sum that is added to in memory very many times.
Schedule compensate_long_sums(Schedule schedule, const Target& target);

// Marks the nests that should write large outputs with non-temporal stores.
Schedule stream_outputs(Schedule schedule, const Target& target);

// Inserts each buffer's initialisation before its first use, unless that use can as well overwrite it.
Schedule initialise_buffers(Schedule schedule, const Target& target);

// Spares the nests the products with the zeros of a constant.
Schedule skip_constant_zeros(Schedule schedule, const Target& target);

// Places the buffers in the workspace, where those with disjoint live ranges share memory.
Program plan_memory(Schedule schedule);

// Leaves the nests that are over the compile budget to the interpreter.
Program choose_interpreted(Program program, const Target& target);

}  // namespace lamina::detail::compiler
