#pragma once

#include "src/core/lists.hpp"
#include "src/graph/graph.hpp"
#include "src/runtime/sweep_work.hpp"

// Compiled code has its memory planned, so it runs Sweeps as scans over blocks of a fixed number of steps.
namespace lamina::detail {

// How many steps are worth one call of compiled code. It may be a fraction.
double steps_to_hide_call(const Sweeps& op);

// What a step that only pads does: nothing, and its rows are zeros; or its work, and its rows mean nothing.
enum class Idling : std::uint8_t { Skip, Discard };

// The same sweeps with two more first carries: any greater number of steps, and 0. The extra steps change no carry.
Sweeps padded(const Sweeps& op, Idling idling = Idling::Skip);

// The sweeps as one block of max_steps steps. Without that bound it is a TransformError.
GraphPtr as_one_block(const Sweeps& op);

// The graph with each Sweeps as one block.
GraphPtr with_planned_sweeps(const GraphPtr& graph);

// The graph with each Sweeps as a call into the library, which allocates a block at a time and runs compiled code on
// it.
using CompileBody = FunctionRef<std::shared_ptr<const Runner>(const GraphPtr&)>;
GraphPtr with_growing_sweeps(const GraphPtr& graph, CompileBody compile);

}  // namespace lamina::detail
