#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "lamina/tensor.hpp"
#include "src/core/shapes.hpp"

namespace lamina::detail {

// Concrete data: element (i, j, ...) is at data + i strides[0] + j strides[1] + ... A stride may be 0 or negative.
// On a GPU that is device memory, except that a splat's element is always in host memory.
class Dense final : public TensorImpl {
 public:
  using Release = void (*)(Device, void*) noexcept;

  // Uninitialised, row-major and on the CPU. Whoever makes a tensor fills it before anyone else sees it.
  static Tensor empty(const Shape& shape, DType dtype);
  static Tensor empty(const TensorType& type) { return empty(type.shape, type.dtype); }
  // The same for the shape of a tensor that is row-major, which spares working out the layout.
  static Tensor empty_like(const Dense& row_major, DType dtype);
  // Uninitialised, with non-negative strides that leave no gaps: a permuted layout, with 0 on any repeated axes.
  static Tensor empty_strided(const Shape& shape, DType dtype, const Strides& strides);
  // One stored element, repeated.
  static Tensor splat(const Shape& shape, DType dtype, const Scalar& value, Device device = cpu);
  // Shares the data of `base`, starting `offset` elements from its first.
  static Tensor view(const Tensor& base, const Shape& shape, const Strides& strides, std::int64_t offset = 0);
  // Row-major memory that someone else owns.
  static Tensor borrowed(const Shape& shape, DType dtype, const void* elements);
  // Memory with any layout, on any device, which lasts as long as its keeper. It is never written.
  static Tensor kept_by(std::shared_ptr<const void> keeper, const TensorType& type, const Strides& strides,
                        const void* elements);
  // Row-major memory of a GPU, which goes to `release`, unless that is null, when the tensor ends.
  static Tensor in_device_memory(const TensorType& type, void* elements, Release release);

  template <class T>
  T* elements() const {
    return reinterpret_cast<T*>(data);
  }

  // Whether the one holder of this tensor may write to it: nothing else can see its memory, and no element repeats.
  bool is_exclusive() const;

  std::byte* data = nullptr;
  const Strides strides;
  const std::int64_t numel;
  bool is_row_major = true;
  bool is_splat = false;  // Every element is the same one in host memory.

  // The row-major copy that Tensor::contiguous made, if any; this tensor holds a reference to it.
  mutable std::atomic<const Dense*> row_major_copy = nullptr;

 private:
  Dense(const Shape& shape, DType dtype, Device device, std::size_t size_class);
  Dense(const Shape& shape, DType dtype, Device device, std::size_t size_class, const Strides& layout);
  Dense(const Shape& shape, DType dtype, Device device, std::size_t size_class, const Dense& like);
  ~Dense();
  template <class... Layout>
  static Tensor allocate(const Shape& shape, DType dtype, Device device, std::int64_t stored, const Layout&... layout);
  void destroy() const noexcept override;

  std::uint8_t size_class_;
  std::size_t buffer_bytes_ = 0;  // Non-zero if `data` is a pooled buffer of ours.
  Release release_ = nullptr;
  Tensor owner_;  // In a view, the tensor whose memory it uses.
};

inline bool is_concrete(const Tensor& tensor) { return !TensorAccess::impl(tensor).is_tracer; }

// The tensor must be concrete.
inline const Dense& dense(const Tensor& tensor) { return static_cast<const Dense&>(TensorAccess::impl(tensor)); }

struct StridedAxis {
  std::int64_t size, stride;
};

// The fewest axes that go through the first `rank` of a tensor's in row-major order, the innermost first.
inline SmallVector<StridedAxis, 3> merged_axes(const Dense& x, std::size_t rank) {
  SmallVector<StridedAxis, 3> axes;
  for (std::size_t axis = x.numel > 0 ? rank : 0; axis-- > 0;) {
    const std::int64_t size = x.type.shape[axis];
    if (size == 1) continue;
    if (!axes.empty() && x.strides[axis] == axes.back().size * axes.back().stride) axes.back().size *= size;
    else axes.push_back({size, x.strides[axis]});
  }
  return axes;
}

// Another reference to an impl.
inline Tensor share(const TensorImpl& impl) {
  impl.retain();
  return TensorAccess::adopt(&impl);
}

}  // namespace lamina::detail
