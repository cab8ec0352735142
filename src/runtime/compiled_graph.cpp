#include "src/runtime/compiled_graph.hpp"

#include <mutex>

#include "src/core/dense.hpp"
#include "src/dispatch/layer.hpp"

namespace lamina::detail {

CompiledGraph::CompiledGraph(GraphPtr graph)
    : graph_(std::move(graph)), executor_(*graph_), device_(device_of(*graph_)) {}

TensorList CompiledGraph::operator()(const Inputs& inputs) const {
  const bool is_recorded = tracing.capturing_layer != nullptr && graph_->effects.any();
  if (is_recorded || !std::ranges::all_of(inputs, is_concrete)) return executor_(inputs);
  std::unique_lock lock(mutex_);
  if (!executable_) executable_ = make_executable(graph_, Executable::Purpose::Tensors);
  lock.unlock();
  return (*executable_)(inputs);
}

}  // namespace lamina::detail
