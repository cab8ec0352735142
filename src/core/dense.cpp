#include "src/core/dense.hpp"

#include <tuple>

#include "src/core/blocks.hpp"
#include "src/core/buffer_pool.hpp"
#include "src/core/dtypes.hpp"
#include "src/core/rounding.hpp"

namespace lamina::detail {
namespace {

constexpr std::size_t header_bytes = round_up(sizeof(Dense), 16);
constexpr std::size_t header_class = block_class(header_bytes);

}  // namespace

[[gnu::always_inline]] inline Dense::Dense(const Shape& shape, DType dtype, Device device, std::size_t size_class)
    : TensorImpl(shape, dtype, device, false),
      strides(row_major_strides(shape)),
      numel(shape.empty() ? 1 : strides[0] * shape[0]),
      is_splat(numel == 1),
      size_class_(static_cast<std::uint8_t>(size_class)) {}

[[gnu::always_inline]] inline Dense::Dense(const Shape& shape, DType dtype, Device device, std::size_t size_class,
                                           const Strides& layout)
    : TensorImpl(shape, dtype, device, false),
      strides(layout),
      numel(checked_numel(shape)),
      is_splat(numel > 0),
      size_class_(static_cast<std::uint8_t>(size_class)) {
  if (numel == 0) return;
  std::int64_t step = 1;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    if (shape[axis] == 1) continue;
    is_row_major = is_row_major && layout[axis] == step;
    is_splat = is_splat && layout[axis] == 0;
    step *= shape[axis];
  }
}

[[gnu::always_inline]] inline Dense::Dense(const Shape& shape, DType dtype, Device device, std::size_t size_class,
                                           const Dense& like)
    : TensorImpl(shape, dtype, device, false),
      strides(like.strides),
      numel(like.numel),
      is_splat(numel == 1),
      size_class_(static_cast<std::uint8_t>(size_class)) {}

[[gnu::always_inline]] inline Dense::~Dense() {
  if (buffer_bytes_ != 0) free_buffer(data, buffer_bytes_);
  if (release_ != nullptr) release_(type.device, data);
  if (const Dense* copy = row_major_copy.load(std::memory_order_acquire)) copy->release();
}

void Dense::destroy() const noexcept {
  const std::size_t size_class = size_class_;
  this->~Dense();
  free_block(this, size_class);
}

// Small data follows the header in the same block.
template <class... Layout>
[[gnu::always_inline]] inline Tensor Dense::allocate(const Shape& shape, DType dtype, Device device,
                                                     std::int64_t stored, const Layout&... layout) {
  const std::size_t bytes = static_cast<std::size_t>(stored) * size_of(dtype);
  const bool is_small = header_bytes + bytes <= max_block_bytes;
  const std::size_t size_class = is_small ? block_class(header_bytes + bytes) : header_class;
  auto* impl = ::new (InBlock{size_class}) Dense(shape, dtype, device, size_class, layout...);
  Tensor tensor = TensorAccess::adopt(impl);
  if (is_small) {
    impl->data = reinterpret_cast<std::byte*>(impl) + header_bytes;
  } else {
    impl->data = static_cast<std::byte*>(allocate_buffer(bytes));
    impl->buffer_bytes_ = bytes;
  }
  return tensor;
}

bool Dense::is_exclusive() const {
  for (std::size_t axis = 0; axis < strides.size(); ++axis)
    if (strides[axis] == 0 && type.shape[axis] > 1) return false;
  if (!has_one_owner() || row_major_copy.load(std::memory_order_acquire) != nullptr) return false;
  if (owner_.defined()) return dense(owner_).is_exclusive();
  return buffer_bytes_ != 0 || data == reinterpret_cast<const std::byte*>(this) + header_bytes;
}

Tensor Dense::empty(const Shape& shape, DType dtype) { return allocate(shape, dtype, cpu, checked_numel(shape)); }

Tensor Dense::empty_like(const Dense& row_major, DType dtype) {
  return allocate(row_major.type.shape, dtype, cpu, row_major.numel, row_major);
}

Tensor Dense::empty_strided(const Shape& shape, DType dtype, const Strides& strides) {
  const bool is_empty = checked_numel(shape) == 0;
  std::int64_t stored = is_empty ? 0 : 1;
  for (std::size_t axis = 0; !is_empty && axis < shape.size(); ++axis) stored += (shape[axis] - 1) * strides[axis];
  return allocate(shape, dtype, cpu, stored, strides);
}

Tensor Dense::splat(const Shape& shape, DType dtype, const Scalar& value, Device device) {
  Tensor tensor = allocate(shape, dtype, device, 1, Strides(shape.size(), 0));
  with_element_type(dtype, [&]<class T>() { *dense(tensor).elements<T>() = scalar_as<T>(value); });
  return tensor;
}

Tensor Dense::view(const Tensor& base, const Shape& shape, const Strides& strides, std::int64_t offset) {
  const Dense& source = dense(base);
  auto* impl = ::new (InBlock{header_class}) Dense(shape, source.type.dtype, source.type.device, header_class, strides);
  if (source.type.device.kind != Device::Kind::Cpu) impl->is_splat = impl->is_splat && source.is_splat;
  impl->data = source.data + (impl->numel == 0 ? 0 : offset * element_bytes(source.type.dtype));
  impl->owner_ = source.owner_.defined() ? source.owner_ : base;  // Never a chain, so freeing does not recurse.
  return TensorAccess::adopt(impl);
}

Tensor Dense::borrowed(const Shape& shape, DType dtype, const void* elements) {
  auto* impl = ::new (InBlock{header_class}) Dense(shape, dtype, cpu, header_class);
  impl->data = static_cast<std::byte*>(const_cast<void*>(elements));
  return TensorAccess::adopt(impl);
}

Tensor Dense::kept_by(std::shared_ptr<const void> keeper, const TensorType& type, const Strides& strides,
                      const void* elements) {
  using Keeper = std::shared_ptr<const void>;
  auto kept = std::make_unique<Keeper>(std::move(keeper));
  const Tensor owner = in_device_memory({{0}, type.dtype, type.device}, kept.get(),
                                        [](Device, void* each) noexcept { delete static_cast<Keeper*>(each); });
  std::ignore = kept.release();
  Tensor tensor = view(owner, type.shape, strides);
  const_cast<Dense&>(dense(tensor)).data = static_cast<std::byte*>(const_cast<void*>(elements));
  return tensor;
}

Tensor Dense::in_device_memory(const TensorType& type, void* elements, Release release) {
  auto* impl = ::new (InBlock{header_class}) Dense(type.shape, type.dtype, type.device, header_class);
  impl->data = static_cast<std::byte*>(elements);
  impl->is_splat = false;
  impl->release_ = release;
  return TensorAccess::adopt(impl);
}

}  // namespace lamina::detail
