#pragma once

#include <sys/single_threaded.h>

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

  // As in std::shared_ptr, a process with one thread skips the locked instructions. So does a sole owner.
  void retain() const noexcept {
    if (__libc_single_threaded != 0) references_.store(references_.load(relaxed) + 1, relaxed);
    else references_.fetch_add(1, relaxed);
  }
  void release() const noexcept {
    const std::uint32_t count = references_.load(std::memory_order_acquire);
    if (count > 1 && __libc_single_threaded != 0) references_.store(count - 1, relaxed);
    else if (count == 1 || references_.fetch_sub(1, std::memory_order_acq_rel) == 1) destroy();
  }
  bool has_one_owner() const noexcept { return references_.load(std::memory_order_acquire) == 1; }

  const TensorType type;
  const bool is_tracer;

 protected:
  TensorImpl(const Shape& shape, DType dtype, Device device, bool tracer)
      : type{shape, dtype, device}, is_tracer(tracer) {}
  ~TensorImpl() = default;

 private:
  static constexpr std::memory_order relaxed = std::memory_order_relaxed;

  virtual void destroy() const noexcept = 0;

  mutable std::atomic<std::uint32_t> references_ = 1;
};

[[noreturn]] void fail_undefined_tensor();

}  // namespace lamina::detail
