#include "src/dispatch/complex.hpp"

#include <mutex>

#include "lamina/detail/tree_traversal.hpp"
#include "src/core/dense.hpp"
#include "src/core/dtypes.hpp"
#include "src/core/fail.hpp"
#include "src/dispatch/bind.hpp"
#include "src/dispatch/devices.hpp"
#include "src/dispatch/lazy_constants.hpp"
#include "src/dispatch/watch.hpp"

namespace lamina::detail {
namespace {

class ComplexLayer final : public Layer {
 public:
  ComplexLayer() : Layer(innermost_id, "complex") {}

  TensorList process(const Primitive& primitive, const Inputs& inputs) override {
    return bind_complex(primitive, inputs);
  }
};

// It is never destroyed, since a static tensor may be used at exit.
Layer& complex_layer() {
  static auto* const layer = new ComplexLayer();
  return *layer;
}

Tensor joined_parts(const Tensor& re, const Tensor& im) {
  const Reshape column{joined(re.shape(), Shape{1})};
  return bind(Concat{re.ndim()}, bind(column, re), bind(column, im));
}

// The memory of a Dense, as elements of another size.
Tensor reinterpreted(const Tensor& x, const TensorType& type, const Strides& strides) {
  return Dense::kept_by(std::make_shared<const Tensor>(x), type, strides, dense(x).data);
}

class ComplexPair final : public TracerOf<ComplexPair> {
 public:
  ComplexPair(Tensor re, Tensor im, Tensor origin)
      : TracerOf(complex_layer(), re.shape(), complex_dtype(re.dtype()), re.device()),
        parts_{std::move(re), std::move(im)},
        interleaved_(std::move(origin)) {}

  static const ComplexPair& of(const Tensor& z) { return static_cast<const ComplexPair&>(TensorAccess::impl(z)); }

  ComplexParts parts() const {
    const Unwatched own_tensors;
    return parts_;
  }

  // Concrete parts are joined once. Others are not kept, since a layer further in may take the primitive.
  Tensor interleaved() const {
    const Unwatched own_tensors;
    if (!is_concrete(parts_.re) || !is_concrete(parts_.im))
      return interleaved_.defined() ? interleaved_ : joined_parts(parts_.re, parts_.im);
    const std::scoped_lock lock(mutex_);
    if (!interleaved_.defined()) interleaved_ = joined_parts(parts_.re, parts_.im);
    return interleaved_;
  }

  const Tensor* readable() const override {
    const Unwatched own_tensors;
    const Tensor* const re = try_read(parts_.re);
    const Tensor* const im = try_read(parts_.im);
    if (re == nullptr || im == nullptr) return re == nullptr ? &parts_.re : &parts_.im;
    const std::scoped_lock lock(mutex_);
    if (!stored_.defined()) {
      const Tensor* const both = interleaved_.defined() ? try_read(interleaved_) : nullptr;
      Tensor values = both != nullptr ? *both : joined_parts(*re, *im);
      if (!dense(values).is_row_major) values = row_major_copy_on_device(values);
      stored_ = reinterpreted(values, type, row_major_strides(type.shape));
    }
    return &stored_;
  }

  Layer* permanent_layer() const override {
    const Unwatched own_tensors;
    require_usable(parts_.re);
    require_usable(parts_.im);
    return &complex_layer();
  }

 private:
  ComplexParts parts_;
  mutable std::mutex mutex_;
  mutable Tensor interleaved_, stored_;
};

}  // namespace

Tensor complex_of(Tensor re, Tensor im) { return ComplexPair::make(std::move(re), std::move(im), Tensor()); }

ComplexParts split_complex(const Tensor& z) {
  if (is_complex(z.dtype())) return ComplexPair::of(z).parts();
  return {z, Dense::splat(z.shape(), z.dtype(), 0, z.device())};
}

Tensor interleaved(const Tensor& z) { return ComplexPair::of(z).interleaved(); }

Tensor from_interleaved(const Tensor& parts) {
  const auto part = [&](std::int64_t which) {
    return bind(SliceAxis{parts.ndim() - 1, {.start = which, .size = 1, .drops_axis = true}}, parts);
  };
  Tensor re = part(0);
  return ComplexPair::make(std::move(re), part(1), parts);
}

TensorType interleaved_type(const TensorType& complex_type) {
  return {joined(complex_type.shape, Shape{2}), real_dtype(complex_type.dtype), complex_type.device};
}

bool is_untraced_complex(const Tensor& x) {
  if (!is_complex(x.dtype())) return false;
  const auto [re, im] = split_complex(x);
  return (is_concrete(re) || is_lazy(re)) && (is_concrete(im) || is_lazy(im));
}

Tensor from_stored(const Tensor& stored) {
  if (!is_complex(stored.dtype())) return stored;
  Strides strides = dense(stored).strides;
  for (std::int64_t& stride : strides) stride *= 2;
  strides.push_back(1);
  return from_interleaved(reinterpreted(stored, interleaved_type(type_of(stored)), strides));
}

bool is_complex_tensor(const Tensor& tensor) {
  const Unwatched no_value_is_read;
  return tensor.defined() && is_complex(tensor.dtype());
}

void view_complex_as_real(TensorList& tensors) {
  for (Tensor& tensor : tensors) {
    if (!is_complex_tensor(tensor)) continue;
    require_usable(tensor);
    tensor = interleaved(tensor);
  }
}

Tensor tensor_like(const Tensor& like, const Tensor& leaf) {
  if (!is_complex_tensor(like) || !leaf.defined() || is_complex(leaf.dtype())) return leaf;
  if (leaf.ndim() == 0) fail<ShapeError>("a 0-d complex tensor has no dim to step along");
  return from_interleaved(leaf);
}

Tensor placeholder_for(const Tensor& tensor) {
  if (!is_complex_tensor(tensor)) return {};
  const Tensor nothing = Dense::splat({0}, float64, 0);
  return complex_of(nothing, nothing);
}

}  // namespace lamina::detail
