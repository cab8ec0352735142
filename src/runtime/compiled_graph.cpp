#include "src/runtime/compiled_graph.hpp"

#include <mutex>

#include "src/core/dense.hpp"
#include "src/dispatch/layer.hpp"

namespace lamina::detail {

CompiledGraph::CompiledGraph(GraphPtr graph)
    : graph_(std::move(graph)), executor_(*graph_), device_(device_of(*graph_)) {}

TensorList CompiledGraph::operator()(const Inputs& inputs) const {
  const bool is_recorded = tracing.capturing_layer != nullptr && graph_->effects.any();
  if (is_recorded || !device_ || !std::ranges::all_of(inputs, is_concrete)) return executor_(inputs);
  if (device_ != cpu) return run_fused_on_gpu(inputs);
  std::unique_lock lock(mutex_);
  if (!executable_) executable_.emplace(graph_, Executable::Purpose::Tensors);
  lock.unlock();
  return executable_->is_native() ? (*executable_)(inputs) : executor_(inputs);
}

TensorList CompiledGraph::run_fused_on_gpu(const Inputs& inputs) const {
  std::unique_lock lock(mutex_);
  if (!gpu_program_) gpu_program_ = std::make_unique<const GpuProgram>(*graph_, *device_);
  lock.unlock();
  std::optional<TensorList> results = (*gpu_program_)(inputs);
  return results ? std::move(*results) : executor_(inputs);
}

}  // namespace lamina::detail
