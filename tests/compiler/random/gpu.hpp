#pragma once

#include "tests/compiler/random/reference.hpp"

namespace lamina::testing {

// Runs a graph that was recorded on the CPU with all its tensors on the GPU, fused or op by op.
Outcome run_on_gpu(const detail::Graph& graph, const std::vector<Tensor>& inputs, bool fuses);

}  // namespace lamina::testing
