#pragma once

#include "src/core/dtypes.hpp"
#include "src/core/lists.hpp"
#include "src/graph/simplify.hpp"

// What a step of Sweeps reads, writes and holds, however the steps are run.
namespace lamina::detail {

inline double bytes_of(const TypeList& types) {
  double bytes = 0;
  for (const TensorType& type : types)
    bytes += static_cast<double>(numel_of(type.shape)) * static_cast<double>(size_of(type.dtype));
  return bytes;
}

// For each result of a body of Sweeps, whether it is other than its input.
inline Flags changed_by(const Graph& body) {
  Flags changed;
  for (std::size_t i = 0; i < body.outputs.size(); ++i) changed.push_back(body.inputs[i] != body.outputs[i]);
  return changed;
}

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
