#include "src/dispatch/layer.hpp"

#include <atomic>

#include "lamina/detail/tape_cursor.hpp"
#include "src/core/fail.hpp"

namespace lamina::detail {

constinit thread_local TapeCursor tape_cursor;

namespace {

std::atomic<std::uint64_t> next_layer_id = 1;

// Goes through tracers for as long as each has a single value.
const Tensor& look_through(const Tensor& tensor) {
  const Tensor* current = &tensor;
  while (const Tracer* tracer = as_tracer(*current)) {
    layer_of(*tracer);
    if (tracer->readable() == nullptr) break;
    current = tracer->readable();
  }
  return *current;
}

}  // namespace

Layer::Layer(const char* transform)
    : id_(next_layer_id.fetch_add(1, std::memory_order_relaxed)),
      transform_(transform),
      outer_(std::exchange(tracing.innermost_layer, this)) {
  put_tape_cursor_back();  // The layer may capture what is done with the Reals of that tape.
}

Layer::~Layer() { tracing.innermost_layer = outer_; }

void Layer::require_not_captured(const Tensor& result) const {
  if (const Tracer* tracer = as_tracer(result); tracer != nullptr && layer_of(*tracer).id() >= id_)
    fail<TransformError>(
        "a function with a custom rule captures a tensor that {} is transforming; pass it as an argument instead",
        tracer->transform);
}

Layer& layer_off_the_stack(const Tracer& tracer) {
  if (Layer* layer = tracer.permanent_layer()) return *layer;
  fail<TransformError>(
      "got a tensor that escaped from {0}: it was made inside a call of {0} that has ended or runs on another thread; "
      "return it from the function instead, with with_aux if it is not to be differentiated",
      tracer.transform);
}

const Tensor* try_read(const Tensor& tensor) {
  const Tensor& value = look_through(tensor);
  return as_tracer(value) == nullptr ? &value : nullptr;
}

const Tensor& read_value(const Tensor& tensor, std::string_view need, std::string_view way_out) {
  const Tensor& value = look_through(tensor);
  if (const Tracer* tracer = as_tracer(value)) {
    Inputs contents;
    fail<TransformError>("{}, but it is {} by {}; {}", need, tracer->add_contents(contents) ? "batched" : "recorded",
                         tracer->transform, way_out);
  }
  return value;
}

}  // namespace lamina::detail
