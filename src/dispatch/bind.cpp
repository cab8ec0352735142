#include "src/dispatch/bind.hpp"

#include "src/cpu/kernels.hpp"
#include "src/dispatch/control.hpp"
#include "src/dispatch/layer.hpp"

namespace lamina::detail {
namespace {

TensorList as_list(TensorList results) { return results; }
TensorList as_list(Tensor result) {
  TensorList results;
  results.push_back(std::move(result));
  return results;
}

TensorList run_on_device(const Primitive& primitive, const Inputs& inputs) {
  return std::visit(
      [&]<class P>(const P& op) {
        const auto kernel = [&](const auto&... operands) {
          if constexpr (ControlPrimitive<P>) return run_control(op, operands...);
          else return host::kernel(op, operands...);
        };
        return as_list(spread_operands<P>(kernel, inputs));
      },
      primitive);
}

}  // namespace

TensorList bind_all(const Primitive& primitive, const Inputs& inputs) {
  Layer* layer = nullptr;
  for (const Tensor& input : inputs) {
    if (const Tracer* tracer = as_tracer(input)) {
      Layer& owner = layer_of(*tracer);
      if (layer == nullptr || owner.id() > layer->id()) layer = &owner;
    }
  }
  if (capturing_layer != nullptr) {
    const bool captured =
        layer != nullptr ? layer->id() < capturing_layer->id() : signature_of(primitive).effect != Effect::None;
    if (captured) layer = capturing_layer;
  }
  return layer != nullptr ? layer->process(primitive, inputs) : run_on_device(primitive, inputs);
}

}  // namespace lamina::detail
