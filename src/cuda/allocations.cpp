// A table by address, so that a tensor on the CPU carries nothing for this.
#include "src/cuda/allocations.hpp"

#include <map>
#include <mutex>

#include "src/core/dense.hpp"
#include "src/cuda/devices.hpp"

namespace lamina::detail::gpu {
namespace {

struct Allocation {
  std::size_t bytes;
  Premise premise;  // It may hold the last reference to a tensor, so it must not end under the lock.
};

struct Allocations {
  Allocation* find(const Tensor& x) {
    const Dense& stored = dense(x);
    if (x.device() == cpu || stored.is_splat || stored.numel == 0) return nullptr;
    const auto found = by_start.lower_bound(stored.data);
    if (found == by_start.end()) return nullptr;
    // Memory that came through DLPack lies in none.
    const std::size_t offset = stored.data - static_cast<const std::byte*>(found->first);
    return offset < found->second.bytes ? &found->second : nullptr;
  }

  std::mutex mutex;
  std::map<const void*, Allocation, std::greater<>> by_start;  // All GPUs share one address space.
};

// Never destroyed, since a static tensor may outlive it.
Allocations& allocations() {
  static Allocations& all = *new Allocations();
  return all;
}

}  // namespace

void* allocate_memory(Device device, std::size_t bytes) {
  // The entry is made first, so that nothing can fail once the memory is taken.
  decltype(Allocations::by_start) fresh{{nullptr, {bytes, {}}}};
  auto entry = fresh.extract(fresh.begin());
  Allocations& all = allocations();
  void* const memory = driver_of(device).allocate(bytes);
  entry.key() = memory;
  const std::scoped_lock lock(all.mutex);
  all.by_start.insert(std::move(entry));
  return memory;
}

void release_memory(Device device, void* memory) noexcept {
  std::unique_lock lock(allocations().mutex);
  const auto entry = allocations().by_start.extract(memory);
  lock.unlock();
  driver_of(device).release(memory, entry.mapped().bytes);
}

Tensor empty(const TensorType& type) {
  require_valid_shape(type.shape);
  const std::size_t bytes = numel_of(type.shape) * size_of(type.dtype);
  if (bytes == 0) return Dense::in_device_memory(type, nullptr, nullptr);
  return Dense::in_device_memory(type, allocate_memory(type.device, bytes), release_memory);
}

Premise premise_of(const Tensor& x) {
  const std::scoped_lock lock(allocations().mutex);
  const Allocation* found = allocations().find(x);
  return found != nullptr ? found->premise : Premise();
}

void set_premise(const Tensor& x, Premise premise) {
  const std::scoped_lock lock(allocations().mutex);
  if (Allocation* found = allocations().find(x)) std::swap(found->premise, premise);
}

bool share_memory(const Tensor& a, const Tensor& b) {
  const std::scoped_lock lock(allocations().mutex);
  const Allocation* found = allocations().find(a);
  return found != nullptr && found == allocations().find(b);
}

}  // namespace lamina::detail::gpu
