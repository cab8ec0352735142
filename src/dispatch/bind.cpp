#include "src/dispatch/bind.hpp"

#include "src/core/lists.hpp"
#include "src/core/nesting.hpp"
#include "src/cpu/kernels.hpp"
#include "src/cuda/allocations.hpp"
#include "src/cuda/checks.hpp"
#include "src/cuda/kernels.hpp"
#include "src/dispatch/control.hpp"
#include "src/dispatch/devices.hpp"
#include "src/dispatch/layer.hpp"
#include "src/dispatch/lazy_constants.hpp"
#include "src/dispatch/nan_watch.hpp"
#include "src/dispatch/runner.hpp"

namespace lamina::detail {
namespace {

// Calls kernel(op, operands...), which must exist for every primitive but those of control, or the build fails.
template <class Kernel>
TensorList call_kernel(const Primitive& primitive, const Inputs& inputs, const Kernel& kernel) {
  return std::visit(
      [&]<class P>(const P& op) {
        const auto call = [&](const auto&... operands) {
          if constexpr (ControlPrimitive<P>) return run_control(op, operands..., bind_step);
          else return kernel(op, operands...);
        };
        return as_list<TensorList>(spread_operands<P>(call, inputs));
      },
      primitive);
}

TensorList run_on_cpu(const Primitive& primitive, const Inputs& inputs) {
  return call_kernel(primitive, inputs, []<class P>(const P& op, const auto&... operands) {
    if constexpr (std::same_as<P, Convert>)
      if (op.device) return transfer(operands..., *op.device);
    return host::kernel(op, operands...);
  });
}

// Ops refuse mixed devices, but a batched cond or loop applies its mask to tensors wherever they are.
TensorList run_where_the_result_is(const Primitive& primitive, const Inputs& inputs) {
  const TypeList results = result_types(primitive, types_of(inputs));
  const Device device = results.empty() ? inputs[0].device() : results[0].device;
  TensorList moved;
  for (const Tensor& input : inputs) moved.push_back(transfer(input, device));
  return bind_all(primitive, moved);
}

[[gnu::noinline]] TensorList run_on_gpu(const Primitive& primitive, const Inputs& inputs) {
  const Effect effect = signature_of(primitive).effect;
  const auto is_elsewhere = [&](const Tensor& input) { return input.device() != inputs[0].device(); };
  if ((effect == Effect::None || effect == Effect::Throws) && std::ranges::any_of(inputs, is_elsewhere))
    return run_where_the_result_is(primitive, inputs);
  return call_kernel(primitive, inputs, [&]<class P>(const P& op, const auto&... operands) {
    if constexpr (std::same_as<P, Convert>)
      if (op.device) return as_list<TensorList>(transfer(operands..., *op.device));
    auto results = as_list<TensorList>(gpu::kernel(op, operands...));
    for (const Tensor& result : results) {
      const auto is_viewed = [&](const Tensor& input) { return gpu::share_memory(input, result); };
      if (std::ranges::none_of(inputs, is_viewed)) gpu::note_written(result, inputs);
    }
    return results;
  });
}

// A recording inlines a compiled call. So does any layer if there is no compiler, as it does better on the primitives.
[[gnu::noinline]] TensorList bind_compiled(const Primitive& primitive, Layer* layer, const Inputs& inputs) {
  const auto& call = std::get<ClosedCall>(primitive);
  const bool is_recording = tracing.capturing_layer != nullptr;
  if (layer == nullptr && !(is_recording && call.body->effects.any())) return (*call.runner)(inputs);
  require_stack_room();
  const GraphPtr inlined = is_recording || !call.runner->compiles() ? call.body : layer->inlined(call, inputs);
  return inlined ? run(*inlined, inputs) : layer->process(primitive, inputs);
}

[[gnu::noinline]] TensorList bind_to_values(const Primitive& primitive, const Inputs& constants) {
  return bind_all(primitive, list_of<TensorList>(constants, computed));
}

template <PrimitiveStruct P, std::same_as<Tensor>... Tensors>
[[gnu::always_inline]] inline Tensor bind_elementwise(P op, const Tensors&... inputs) {
  const auto is_plain = [](const TensorImpl& x) { return !x.is_tracer && x.type.device.kind == Device::Kind::Cpu; };
  if (tracing.capturing_layer == nullptr && tracing.watched_op == nullptr &&
      (is_plain(TensorAccess::impl(inputs)) && ...))
    return host::kernel(op, inputs...);
  return bind_list(op, Inputs::of(inputs...));
}

}  // namespace

Tensor bind(Unary op, const Tensor& x) { return bind_elementwise(op, x); }
Tensor bind(Binary op, const Tensor& a, const Tensor& b) { return bind_elementwise(op, a, b); }

TensorList bind_all(const Primitive& primitive, const Inputs& inputs) {
  if (tracing.watched_op != nullptr) [[unlikely]]
    return tracing.watched_op->process(primitive, inputs);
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
  if (layer != nullptr && layer->id() == Layer::outermost_id && needs_values(primitive, inputs))
    return bind_to_values(primitive, inputs);
  if (tracing.numbering_layer != nullptr && is_one_of<Check, Cond, Scan, While, ClosedCall>(primitive) &&
      (layer == nullptr || layer->id() < tracing.numbering_layer->id()) && effects_of(primitive).throws)
    layer = tracing.numbering_layer;
  if (const auto* call = std::get_if<ClosedCall>(&primitive); call != nullptr && !call->is_checkpoint())
    return bind_compiled(primitive, layer, inputs);
  if (tracing.capturing_layer != nullptr) {
    const bool is_constant = layer == nullptr || layer->id() == Layer::outermost_id;
    if (is_constant ? signature_of(primitive).effect != Effect::None : layer->id() < tracing.capturing_layer->id())
      layer = tracing.capturing_layer;
    else if (layer == nullptr && is_on_cpu && starts_lazy_constant(primitive, inputs)) layer = &lazy_constant_layer();
  }
  if (layer == nullptr) return is_on_cpu ? run_on_cpu(primitive, inputs) : run_on_gpu(primitive, inputs);
  require_stack_room();
  return layer->process(primitive, inputs);
}

TensorList run(const Graph& graph, const Inputs& inputs) { return Executor(graph)(inputs, bind_step); }

}  // namespace lamina::detail
