#pragma once

#include <memory>
#include <optional>

#include "src/core/fork.hpp"
#include "src/dispatch/executor.hpp"
#include "src/dispatch/runner.hpp"
#include "src/runtime/executable.hpp"
#include "src/runtime/gpu_program.hpp"

namespace lamina::detail {

// A graph on any device, which is compiled when it first meets concrete tensors.
class CompiledGraph final : public Runner {
 public:
  explicit CompiledGraph(GraphPtr graph);

  TensorList operator()(const Inputs& inputs) const override;
  bool compiles() const override { return device_ && (device_ != cpu || Executable::can_be_native()); }

 private:
  TensorList run_fused_on_gpu(const Inputs& inputs) const;

  GraphPtr graph_;
  Executor executor_;
  std::optional<Device> device_;  // A graph that spans devices is not fused.
  mutable ForkSafeMutex mutex_;
  mutable std::optional<Executable> executable_;
  mutable std::unique_ptr<const GpuProgram> gpu_program_;
};

}  // namespace lamina::detail
