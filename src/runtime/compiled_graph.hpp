#pragma once

#include <memory>

#include "src/core/fork.hpp"
#include "src/dispatch/runner.hpp"
#include "src/runtime/executable.hpp"

namespace lamina::detail {

// A graph on any device, which is compiled when it first meets concrete tensors.
class CompiledGraph final : public Runner {
 public:
  explicit CompiledGraph(GraphPtr graph);

  TensorList operator()(const Inputs& inputs) const override;
  bool compiles() const override { return has_compiler(device_); }

 private:
  GraphPtr graph_;
  Executor executor_;
  std::optional<Device> device_;
  mutable ForkSafeMutex mutex_;
  mutable std::unique_ptr<const Executable> executable_;
};

}  // namespace lamina::detail
