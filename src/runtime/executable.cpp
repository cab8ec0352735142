#include "src/runtime/executable.hpp"

#include <range/v3/view/enumerate.hpp>

#include "src/core/dense.hpp"
#include "src/core/fail.hpp"
#include "src/cpu/shape.hpp"
#include "src/dispatch/layer.hpp"
#include "src/graph/text.hpp"
#include "src/runtime/gpu_program.hpp"
#include "src/runtime/native_program.hpp"

namespace lamina::detail {
namespace {

bool is_all_on(const Graph& graph, Device device) {
  const auto is_here = [&](const Variable& variable) { return variable.type.device == device; };
  const auto has_bodies_here = [&](const Node& node) {
    return std::ranges::all_of(bodies_of(node.primitive),
                               [&](const Graph* body) { return body == nullptr || is_all_on(*body, device); });
  };
  return std::ranges::all_of(graph.variables, is_here) && std::ranges::all_of(graph.nodes, has_bodies_here);
}

}  // namespace

bool Executable::run(const void* const* inputs, void* const* outputs, std::byte* /*workspace*/, int /*workers*/,
                     OnError /*on_error*/) const {
  const ScopedValue<Layer*> not_recording(tracing.capturing_layer, nullptr);
  TensorList arguments;
  for (const auto [slot, input] : ranges::views::enumerate(graph_->inputs)) {
    const Tensor argument = Dense::borrowed(graph_->type(input).shape, graph_->type(input).dtype, inputs[slot]);
    arguments.push_back(graph_->effects.calls_user ? host::row_major_copy(argument) : argument);
  }
  const TensorList results = executor_(arguments);
  for (const auto [slot, result] : ranges::views::enumerate(results))
    host::copy_into(Dense::borrowed(result.shape(), result.dtype(), outputs[slot]), result);
  return true;
}

std::string Executable::report(const Inputs* /*inputs*/) const {
  return "this build has no LLVM, so each of these primitives runs on its own kernel:\n" + to_text(*graph_);
}

std::optional<Device> device_of(const Graph& graph) {
  const Device first = graph.variables.empty() ? cpu : graph.type(0).device;
  return is_all_on(graph, first) ? std::optional(first) : none;
}

bool has_compiler(std::optional<Device> device) {
  if constexpr (LAMINA_HAS_LLVM)
    if (device == cpu) return compiler::can_generate_machine_code();
  return device && device != cpu;
}

std::unique_ptr<const Executable> make_executable(GraphPtr graph, Executable::Purpose purpose) {
  const std::optional<Device> device = device_of(*graph);
  if (!has_compiler(device)) return std::make_unique<const Executable>(std::move(graph));
  if (device == cpu) return std::make_unique<const NativeProgram>(std::move(graph), purpose);
  return std::make_unique<const GpuProgram>(std::move(graph), *device);
}

}  // namespace lamina::detail
