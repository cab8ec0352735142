#include "src/dispatch/bind.hpp"

#include "src/core/dense.hpp"
#include "src/core/fail.hpp"
#include "src/cpu/kernels.hpp"
#include "src/dispatch/devices.hpp"
#include "src/dispatch/kernel_call.hpp"
#include "src/dispatch/layer.hpp"
#include "src/dispatch/seed.hpp"

namespace lamina::detail {
namespace {

// Fewer elements than this stay a constant, from which little can grow.
constexpr std::int64_t min_deferred_elements = 64;
constinit thread_local bool defers_constants = false;

bool is_deferred(const Inputs& inputs) {
  return defers_constants && dense(inputs[0]).numel >= min_deferred_elements && !dense(inputs[0]).is_splat;
}

bool is_recorded(const Tensor& tensor) {
  const Tracer* tracer = as_tracer(tensor);
  Inputs contents;
  return tracer != nullptr && (!tracer->add_contents(contents) || std::ranges::any_of(contents, is_recorded));
}

TensorList run_on_cpu(const Primitive& primitive, const Inputs& inputs) {
  return call_kernel(primitive, inputs, []<class P>(const P& op, const auto&... operands) {
    if constexpr (std::same_as<P, Convert>)
      if (op.device) return transfer(operands..., *op.device);
    return host::kernel(op, operands...);
  });
}

}  // namespace

// The two negations reach the concrete tensor under any layers, and the recording drops them again.
Tensor deferred_seed(const Tensor& seed, const TensorList& point) {
  if (capturing_layer == nullptr || !is_floating(seed.dtype()) || is_recorded(seed) ||
      std::ranges::none_of(point, is_recorded))
    return seed;
  const ScopedValue defers(defers_constants, true);
  return bind(Unary{UnaryFn::Neg}, bind(Unary{UnaryFn::Neg}, seed));
}

TensorList bind_all(const Primitive& primitive, const Inputs& inputs) {
  Layer* layer = nullptr;
  bool is_on_cpu = true;
  for (const Tensor& input : inputs) {
    is_on_cpu &= input.device().kind == Device::Kind::Cpu;
    if (const Tracer* tracer = as_tracer(input)) {
      Layer& owner = layer_of(*tracer);
      if (layer == nullptr || owner.id() > layer->id()) layer = &owner;
    }
  }
  if (capturing_layer != nullptr) {
    const bool captured = layer != nullptr ? layer->id() < capturing_layer->id()
                                           : signature_of(primitive).effect != Effect::None || is_deferred(inputs);
    if (captured) layer = capturing_layer;
  }
  if (layer != nullptr) return layer->process(primitive, inputs);
  return is_on_cpu ? run_on_cpu(primitive, inputs) : run_on_gpu(primitive, inputs);
}

}  // namespace lamina::detail
