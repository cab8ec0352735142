#pragma once

#include <list>
#include <memory>
#include <mutex>
#include <unordered_map>

#include "src/compiler/cuda/module.hpp"
#include "src/compiler/ir/check_ranks.hpp"
#include "src/compiler/ir/target.hpp"
#include "src/cuda/driver.hpp"
#include "src/runtime/executable.hpp"

namespace lamina::detail {

compiler::Target gpu_target(bool has_library);

// A graph as fused kernels on one GPU. A loop or branch of nothing but kernels is a CUDA graph; the host takes the
// others.
class GpuProgram final : public Executable {
 public:
  GpuProgram(GraphPtr its_graph, Device device);

  // The error of a failed check comes later, as that of an eager one does.
  TensorList operator()(const Inputs& inputs) const override;
  bool is_native() const override { return true; }
  std::string report(const Inputs* inputs) const override;

 private:
  class Run;

  // A graph holds its addresses, so it serves the runs that have the same. The pool tends to give those again.
  struct Recording {
    std::vector<std::byte*> addresses;
    std::unique_ptr<const gpu::Replay> replay;
  };

  Device device_;
  gpu::Driver& driver_;
  compiler::Program program_;
  compiler::CheckRanks ranks_{program_};
  compiler::cuda_c::Module module_;
  TensorList constants_;
  std::unique_ptr<const gpu::Library> library_;
  std::unordered_map<const compiler::cuda_c::Launch*, const void*> kernels_;
  mutable std::mutex recordings_mutex_;
  mutable std::unordered_map<const compiler::Step*, std::list<Recording>> recordings_;  // The latest first.
};

}  // namespace lamina::detail
