#pragma once

#include <atomic>
#include <cstdint>

#include "lamina/device.hpp"
#include "lamina/dtype.hpp"
#include "lamina/shape.hpp"

namespace lamina::detail {

// All that is known of a tensor without its values.
struct TensorType {
  Shape shape;
  DType dtype = float64;
  Device device;

  bool operator==(const TensorType&) const = default;
};

// What a Tensor points to: concrete data, or a tracer of some interpreter layer.
class TensorImpl {
 public:
  TensorImpl(const TensorImpl&) = delete;
  TensorImpl& operator=(const TensorImpl&) = delete;

  void retain() const noexcept { references_.fetch_add(1, std::memory_order_relaxed); }
  void release() const noexcept {
    // A sole owner cannot race with anyone, and skips the locked instruction.
    if (references_.load(std::memory_order_acquire) == 1 || references_.fetch_sub(1, std::memory_order_acq_rel) == 1)
      destroy();
  }

  const TensorType type;
  const bool is_tracer;

 protected:
  TensorImpl(const Shape& shape, DType dtype, Device device, bool tracer)
      : type{shape, dtype, device}, is_tracer(tracer) {}
  ~TensorImpl() = default;

 private:
  virtual void destroy() const noexcept = 0;

  mutable std::atomic<std::uint32_t> references_ = 1;
};

[[noreturn]] void fail_undefined_tensor();

}  // namespace lamina::detail
