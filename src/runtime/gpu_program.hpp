#pragma once

#include <memory>
#include <optional>
#include <unordered_map>

#include "src/compiler/cuda/module.hpp"
#include "src/core/inputs.hpp"
#include "src/cuda/driver.hpp"
#include "src/graph/graph.hpp"

namespace lamina::detail {

// The one device of all the tensors of a graph and its bodies, if there is just one.
std::optional<Device> device_of(const Graph& graph);

// A graph as fused kernels on one GPU. The host takes its loops and branches, and queues the rest. Several threads may
// run it at once. The graph must outlive it.
class GpuProgram {
 public:
  GpuProgram(const Graph& graph, Device device);

  // Nothing if a check has failed, here or before an input was made. The executor then words the error.
  std::optional<TensorList> operator()(const Inputs& inputs) const;

 private:
  class Run;

  const Graph& graph_;
  Device device_;
  gpu::Driver& driver_;
  compiler::Program program_;
  compiler::cuda_c::Module module_;
  TensorList constants_;
  std::unique_ptr<const gpu::Library> library_;
  std::unordered_map<const compiler::cuda_c::Launch*, const void*> kernels_;
};

}  // namespace lamina::detail
