#pragma once

#include "src/core/lists.hpp"
#include "src/runtime/executable.hpp"
#include "src/runtime/gpu_threads.hpp"

namespace lamina::detail {

// What compile_batched runs on a GPU: vmap of a graph, for any number of examples. `for_one` runs the graph itself, and
// must outlive the result. The errors are the CPU's: that of the first example that fails.
BatchFunction gpu_batches_of(GraphPtr graph, Flags is_batched, const Executable& for_one);

}  // namespace lamina::detail
