#include "src/dispatch/seed.hpp"

#include "src/dispatch/layer.hpp"

namespace lamina::detail {
namespace {

bool is_recorded(const Tensor& tensor) {
  const Tracer* tracer = as_tracer(tensor);
  Inputs contents;
  return tracer != nullptr && (!tracer->add_contents(contents) || std::ranges::any_of(contents, is_recorded));
}

}  // namespace

Tensor deferred_seed(const Tensor& seed, const TensorList& point) {
  if (tracing.capturing_layer == nullptr || !is_floating(seed.dtype()) || is_recorded(seed) ||
      std::ranges::none_of(point, is_recorded))
    return seed;
  return deferred(seed);
}

Tensor deferred(const Tensor& tensor) {
  const Tracer* tracer = as_tracer(tensor);
  const bool is_inside = tracer != nullptr && tracer->layer_id > tracing.capturing_layer->id();
  return (is_inside ? layer_of(*tracer) : *tracing.capturing_layer).defer(tensor);
}

}  // namespace lamina::detail
