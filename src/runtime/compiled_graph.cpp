#include "src/runtime/compiled_graph.hpp"

#include <mutex>

#include "src/runtime/code_generator.hpp"
#include "src/runtime/gpu_program.hpp"
#include "src/runtime/native_program.hpp"
#include "src/runtime/passed_results.hpp"
#include "src/runtime/sweep_blocks.hpp"

namespace lamina::detail {
namespace {

bool is_all_on(const Graph& graph, Device device) {
  const auto is_here = [&](const Variable& variable) { return variable.type.device == device; };
  const auto has_bodies_here = [&](const Node& node) {
    return std::ranges::all_of(bodies_of(node.primitive), [&](const Graph* body) { return is_all_on(*body, device); });
  };
  return std::ranges::all_of(graph.variables, is_here) && std::ranges::all_of(graph.nodes, has_bodies_here);
}

}  // namespace

std::optional<Device> device_of(const Graph& graph) {
  const Device first = graph.variables.empty() ? cpu : graph.type(0).device;
  return is_all_on(graph, first) ? std::optional(first) : none;
}

bool has_compiler(std::optional<Device> device) {
  return device == cpu ? can_generate_machine_code() : device.has_value();
}

std::unique_ptr<const Executable> make_executable(GraphPtr graph, Executable::Purpose purpose) {
  const std::optional<Device> device = device_of(*graph);
  const auto compile = [](const GraphPtr& body) { return std::make_shared<const CompiledGraph>(body); };
  if (purpose == Executable::Purpose::Buffers) graph = with_planned_sweeps(graph);
  if (!has_compiler(device)) return std::make_unique<const Executable>(std::move(graph));
  const auto compile_whole = [&](const GraphPtr& whole) -> std::unique_ptr<const Executable> {
    const GraphPtr in_blocks = with_growing_sweeps(whole, compile);
    if (device == cpu) return std::make_unique<const NativeProgram>(in_blocks, purpose);
    return std::make_unique<const GpuProgram>(in_blocks, *device);
  };
  return purpose == Executable::Purpose::Tensors ? compile_computed_results(graph, compile_whole)
                                                 : compile_whole(graph);
}

ScopedValue<FusedRun> allow_lazy_constants() {
  const FusedRun run_fused = [](Graph graph) {
    return (*make_executable(std::make_shared<const Graph>(std::move(graph)), Executable::Purpose::Tensors))({})[0];
  };
  return {tracing.run_fused, has_compiler(cpu) ? run_fused : nullptr};
}

TensorList CompiledGraph::operator()(const Inputs& inputs) const {
  std::unique_lock lock(mutex_);
  if (!executable_) executable_ = make_executable(graph_, Executable::Purpose::Tensors);
  lock.unlock();
  return (*executable_)(inputs);
}

}  // namespace lamina::detail
