#include "src/dispatch/bind.hpp"

#include "src/core/nesting.hpp"
#include "src/cpu/kernels.hpp"
#include "src/dispatch/devices.hpp"
#include "src/dispatch/kernel_call.hpp"
#include "src/dispatch/layer.hpp"

namespace lamina::detail {
namespace {

TensorList run_on_cpu(const Primitive& primitive, const Inputs& inputs) {
  return call_kernel(primitive, inputs, []<class P>(const P& op, const auto&... operands) {
    if constexpr (std::same_as<P, Convert>)
      if (op.device) return transfer(operands..., *op.device);
    return host::kernel(op, operands...);
  });
}

}  // namespace

TensorList bind_all(const Primitive& primitive, const Inputs& inputs) {
  Layer* layer = nullptr;
  bool is_on_cpu = true;
  for (const Tensor& input : inputs) {
    const TensorImpl& impl = TensorAccess::impl(input);
    is_on_cpu &= impl.type.device.kind == Device::Kind::Cpu;
    if (const Tracer* tracer = as_tracer(impl)) {
      Layer& owner = layer_of(*tracer);
      if (layer == nullptr || owner.id() > layer->id()) layer = &owner;
    }
  }
  if (tracing.capturing_layer != nullptr) {
    if (const auto* call = std::get_if<CompiledCall>(&primitive)) return run_control(*call, inputs);  // It inlines.
    const bool captured =
        layer != nullptr ? layer->id() < tracing.capturing_layer->id() : signature_of(primitive).effect != Effect::None;
    if (captured) layer = tracing.capturing_layer;
  }
  if (layer == nullptr) return is_on_cpu ? run_on_cpu(primitive, inputs) : run_on_gpu(primitive, inputs);
  require_stack_room();
  return layer->process(primitive, inputs);
}

}  // namespace lamina::detail
