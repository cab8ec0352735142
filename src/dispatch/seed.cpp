#include "src/dispatch/seed.hpp"

#include "src/dispatch/layer.hpp"

namespace lamina::detail {

bool is_recorded(const Tensor& tensor) {
  const Tracer* tracer = as_tracer(tensor);
  Inputs contents;
  return tracer != nullptr && (!tracer->add_contents(contents) || std::ranges::any_of(contents, is_recorded));
}

std::int64_t computed_elements(const Tensor& tensor) {
  const Tracer* tracer = as_tracer(tensor);
  if (tracer == nullptr) return tensor.numel();
  Inputs contents;
  tracer->add_contents(contents);
  std::int64_t count = 0;
  for (const Tensor& content : contents) count += computed_elements(content);
  return count;
}

Tensor deferred_seed(const Tensor& seed, const TensorList& point) {
  if (tracing.capturing_layer == nullptr || !is_floating(seed.dtype()) || is_recorded(seed) ||
      std::ranges::none_of(point, is_recorded))
    return seed;
  return deferred(seed);
}

Tensor deferred_seed(const Tensor& constant, const TensorList& point, std::int64_t elements) {
  if (tracing.capturing_layer == nullptr || elements < min_deferred_elements ||
      std::ranges::none_of(point, is_recorded))
    return constant;
  return tracing.capturing_layer->process(Reshape{constant.shape()}, Inputs::of(constant))[0];
}

Tensor in_any_direction(const Tensor& mask) {
  const Tracer* tracer = as_tracer(mask);
  return tracer != nullptr ? layer_of(*tracer).join_directions(mask) : mask;
}

Tensor deferred(const Tensor& tensor) {
  const Tracer* tracer = as_tracer(tensor);
  const bool is_inside = tracer != nullptr && tracer->layer_id > tracing.capturing_layer->id();
  return (is_inside ? layer_of(*tracer) : *tracing.capturing_layer).defer(tensor);
}

}  // namespace lamina::detail
