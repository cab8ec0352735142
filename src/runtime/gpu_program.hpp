#pragma once

#include <memory>
#include <unordered_map>

#include "src/compiler/cuda/module.hpp"
#include "src/compiler/ir/check_ranks.hpp"
#include "src/cuda/driver.hpp"
#include "src/runtime/executable.hpp"

namespace lamina::detail {

// A graph as fused kernels on one GPU. The host takes its loops and branches, and queues the rest.
class GpuProgram final : public Executable {
 public:
  GpuProgram(GraphPtr its_graph, Device device);

  // The error of a failed check comes later, as that of an eager one does.
  TensorList operator()(const Inputs& inputs) const override;

 private:
  class Run;

  Device device_;
  gpu::Driver& driver_;
  compiler::Program program_;
  compiler::CheckRanks ranks_{program_};
  compiler::cuda_c::Module module_;
  TensorList constants_;
  std::unique_ptr<const gpu::Library> library_;
  std::unordered_map<const compiler::cuda_c::Launch*, const void*> kernels_;
};

}  // namespace lamina::detail
