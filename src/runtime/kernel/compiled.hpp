#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "lamina/transforms/compile.hpp"
#include "src/runtime/compiled_graph.hpp"

namespace lamina::detail {

// What the copies of a Kernel share. One that is not batched runs as a batch of one example, in a tile of one.
struct CompiledKernel {
  std::unique_ptr<const Executable> executable;  // For one tile.
  // What is the same for all tiles, or null. It takes the same inputs, and the tile takes its outputs in front of
  // those.
  std::unique_ptr<const Executable> prologue;
  std::vector<BufferType> inputs, outputs;
  bool is_batched = false;
  std::int64_t tile = 1;
  std::int64_t parallel_from = INT64_MAX;  // This many tiles pay for waking the threads.
  std::shared_ptr<const SparsePattern> pattern;
  // The file that the machine code came from, if any. The executables' graphs then have no nodes.
  std::shared_ptr<const std::string_view> file;
  // A kernel on a GPU runs on tensors alone. For a batch it has this in place of tiles.
  Device device = cpu;
  std::function<TensorList(const TensorList& inputs, std::int64_t examples)> run_batch;
};

}  // namespace lamina::detail
