#pragma once

#include <memory>
#include <optional>

#include "src/core/fail.hpp"
#include "src/core/fork.hpp"
#include "src/dispatch/runner.hpp"
#include "src/dispatch/trace_context.hpp"
#include "src/runtime/executable.hpp"

namespace lamina::detail {

// The one device of all the tensors of a graph and its bodies, if there is just one.
std::optional<Device> device_of(const Graph& graph);

// There is none for a graph that spans devices, and none for the CPU if the library has no LLVM or the process is
// exiting.
bool has_compiler(std::optional<Device> device);

// Compiles a graph for its device, if that has a compiler.
std::unique_ptr<const Executable> make_executable(GraphPtr graph, Executable::Purpose purpose);

// For a scope that records what will be compiled; see lazy_constants.hpp.
ScopedValue<FusedRun> allow_lazy_constants();

// A graph on any device, which is compiled when it first meets concrete tensors.
class CompiledGraph final : public Runner {
 public:
  explicit CompiledGraph(GraphPtr graph) : graph_(std::move(graph)), device_(device_of(*graph_)) {}

  TensorList operator()(const Inputs& inputs) const override;
  bool compiles() const override { return has_compiler(device_); }

 private:
  GraphPtr graph_;
  std::optional<Device> device_;
  mutable ForkSafeMutex mutex_;
  mutable std::unique_ptr<const Executable> executable_;
};

}  // namespace lamina::detail
