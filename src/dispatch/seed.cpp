#include "src/dispatch/seed.hpp"

#include <cmath>
#include <cstring>

#include "src/core/dense.hpp"
#include "src/dispatch/bind.hpp"
#include "src/dispatch/layer.hpp"

namespace lamina::detail {
namespace {

// Whether all of a tensor's numbers have been computed, and each concrete tensor that holds some passes the test.
template <std::predicate<const Tensor&> Test>
bool all_contents(const Tensor& tensor, const Test& test) {
  const Tracer* tracer = as_tracer(tensor);
  if (tracer == nullptr) return test(tensor);
  Inputs contents;
  return tracer->add_contents(contents) &&
         std::ranges::all_of(contents, [&](const Tensor& content) { return all_contents(content, test); });
}

Tensor reduce_all(Combiner combiner, const Tensor& x) {
  return x.ndim() == 0 ? x : bind(Reduce{combiner, axis_range(0, x.ndim())}, x);
}

}  // namespace

bool is_recorded(const Tensor& tensor) {
  return !all_contents(tensor, [](const Tensor&) { return true; });
}

// A sum is finite only if all its terms are.
bool is_known_finite(const Tensor& x) {
  return all_contents(x, [](const Tensor& each) {
    return !is_floating(each.dtype()) || std::isfinite(reduce_all(Combiner::Sum, each).item<double>());
  });
}

bool is_known_true(const Tensor& x) {
  return all_contents(x, [](const Tensor& each) {
    if (each.device() != cpu || !dense(each).is_row_major) return reduce_all(Combiner::Min, each).item<bool>();
    return each.numel() == 0 || std::memchr(dense(each).data, 0, each.numel()) == nullptr;
  });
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
