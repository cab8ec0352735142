#pragma once

#include "src/core/lists.hpp"
#include "src/graph/simplify.hpp"
#include "src/runtime/sweep_blocks.hpp"

namespace lamina::detail {

// A body of Sweeps, less the results that it passes on and the inputs that it then has no use for.
struct SweepWork {
  SweepWork(const Graph& body, std::size_t carries) : writes(changed_by(body)) {
    Graph work = with_outputs(body, flagged(body.outputs, writes));
    reads = either(used_inputs(work), part_of(writes, 0, carries));
    work.inputs = flagged(work.inputs, reads);
    graph = std::make_shared<const Graph>(std::move(work));
  }

  // The body's results, from its inputs and the graph's results.
  TensorList merged(const TensorList& inputs, const TensorList& written) const {
    return interleave(writes, written, flagged(inputs, writes, false));
  }

  Flags writes, reads;
  GraphPtr graph;
};

}  // namespace lamina::detail
