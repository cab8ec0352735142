#pragma once

#include <cstdint>
#include <memory>
#include <new>
#include <utility>

#include "src/core/blocks.hpp"
#include "src/core/lists.hpp"
#include "src/dispatch/trace_context.hpp"
#include "src/primitives/primitive.hpp"

namespace lamina::detail {

// A tensor that belongs to one interpreter layer.
class Tracer : public TensorImpl {
 public:
  // What stands behind the tracer for reading values, or null if it has no single value.
  virtual const Tensor* readable() const { return nullptr; }
  // All the tensors that hold its numbers, or false if they have not been computed.
  virtual bool add_contents(Inputs& /*contents*/) const { return false; }
  // Its layer, if that is on no stack and never ends.
  virtual Layer* permanent_layer() const { return nullptr; }

  const std::uint64_t layer_id;
  const char* const transform;

 protected:
  Tracer(const Layer& layer, const Shape& shape, DType dtype, Device device);
  ~Tracer() = default;
};

// Gives a tracer class its allocation.
template <class Derived>
class TracerOf : public Tracer {
 public:
  template <class... Args>
  static Tensor make(Args&&... args) {
    return TensorAccess::adopt(::new (InBlock{block_class(sizeof(Derived))}) Derived(std::forward<Args>(args)...));
  }

 private:
  friend Derived;
  TracerOf(const Layer& layer, const Shape& shape, DType dtype, Device device) : Tracer(layer, shape, dtype, device) {}

  void destroy() const noexcept final {
    const auto* self = static_cast<const Derived*>(this);
    self->~Derived();
    free_block(self, block_class(sizeof(Derived)));
  }
};

// One interpreter on this thread's stack, from its construction to its destruction. Ids are never reused, and an
// inner layer has a higher one.
class Layer {
 public:
  Layer(const Layer&) = delete;
  Layer& operator=(const Layer&) = delete;

  // Of the two permanent layers: that of lazy constants is outside all others, and that of complex numbers inside.
  static constexpr std::uint64_t outermost_id = 0, innermost_id = UINT64_MAX;

  // Applies a primitive. Inputs that are not this layer's tracers are constants to it.
  virtual TensorList process(const Primitive& primitive, const Inputs& inputs) = 0;
  // A graph to run in the place of a compiled call, if this layer must see its primitives.
  virtual GraphPtr inlined(const ClosedCall& /*call*/, const Inputs& /*inputs*/) const { return nullptr; }
  // This layer's part in `deferred`; see seed.hpp.
  virtual Tensor defer(const Tensor& tensor) { return tensor; }
  // This layer's part in `repeats_along`, if it is not that of a tracer's contents; see repeats.hpp.
  virtual std::optional<bool> repeats(const Tensor& /*tensor*/, std::int64_t /*axis*/) const { return none; }
  // This layer's part in `in_any_direction`; see seed.hpp.
  virtual Tensor join_directions(const Tensor& mask) const { return mask; }
  // Whether the arguments that it gives the user's function have no single value, for C++ to branch on.
  virtual bool hides_values() const { return this == tracing.capturing_layer; }

  // What transforms/scalar keeps for as long as the layer lasts.
  class Scalars {
   public:
    virtual ~Scalars() = default;
  };
  std::unique_ptr<Scalars> scalars;

  std::uint64_t id() const { return id_; }
  const char* transform() const { return transform_; }
  Layer* outer() const { return outer_; }

  // The tensor as this layer's tracer class T, or null if it is not ours.
  template <class T>
  [[gnu::always_inline]] const T* own(const Tensor& tensor) const {
    const TensorImpl& impl = TensorAccess::impl(tensor);
    return impl.is_tracer && static_cast<const Tracer&>(impl).layer_id == id_ ? static_cast<const T*>(&impl) : nullptr;
  }
  bool owns(const Tensor& tensor) const { return own<Tracer>(tensor) != nullptr; }
  Flags which_are_owned(const Inputs& tensors) const {
    return list_of<Flags>(tensors, [&](const Tensor& tensor) { return owns(tensor); });
  }

  // A custom rule's results must come from its arguments, and not from this layer or one inside it.
  void require_not_captured(const Tensor& result) const;

 protected:
  // `transform` is the name of the function that the user called, a string literal.
  explicit Layer(const char* transform);
  // A permanent layer.
  Layer(std::uint64_t id, const char* transform) : id_(id), transform_(transform), outer_(nullptr) {}
  ~Layer();

 private:
  std::uint64_t id_;
  const char* transform_;
  Layer* outer_;
};

inline Tracer::Tracer(const Layer& layer, const Shape& shape, DType dtype, Device device)
    : TensorImpl(shape, dtype, device, true), layer_id(layer.id()), transform(layer.transform()) {}

// Null for a concrete tensor.
inline const Tracer* as_tracer(const TensorImpl& impl) {
  return impl.is_tracer ? static_cast<const Tracer*>(&impl) : nullptr;
}
inline const Tracer* as_tracer(const Tensor& tensor) { return as_tracer(TensorAccess::impl(tensor)); }

// The tracer's permanent layer. If it has none, it has escaped.
Layer& layer_off_the_stack(const Tracer& tracer);

// The layer of a tracer. It is a TransformError if that has ended, or runs on another thread.
inline Layer& layer_of(const Tracer& tracer) {
  for (Layer* layer = tracing.innermost_layer; layer != nullptr; layer = layer->outer())
    if (layer->id() == tracer.layer_id) return *layer;
  return layer_off_the_stack(tracer);
}

// Throws unless the tensor is defined and has not escaped its layer.
inline void require_usable(const Tensor& tensor) {
  if (const Tracer* tracer = as_tracer(tensor)) layer_of(*tracer);
}

// The concrete value behind a tensor, or null if it is batched or recorded.
const Tensor* try_read(const Tensor& tensor);

// The concrete value, or a TransformError: "<op>: <need>, but it is batched by vmap; <way_out>".
const Tensor& read_value(const Tensor& tensor, std::string_view need, std::string_view way_out);

}  // namespace lamina::detail
