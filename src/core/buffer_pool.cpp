#include "src/core/buffer_pool.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>
#include <mutex>
#include <ranges>

#include "lamina/detail/small_vector.hpp"
#include "src/core/out_of_memory.hpp"
#include "src/core/rounding.hpp"
#include "src/core/sanitizer.hpp"

namespace lamina::detail {
namespace {

constexpr std::size_t alignment = 64;
constexpr std::size_t huge_page = std::size_t{2} << 20;
constexpr std::size_t min_pooled_bytes = std::size_t{64} << 10;  // malloc reuses smaller ones well.
constexpr std::size_t max_idle_bytes = std::size_t{1} << 30;
constexpr std::size_t max_idle_buffers = reuses_memory ? 256 : 0;

// Eight sizes per power of two, so that similar requests share buffers.
std::size_t pooled_size(std::size_t bytes) { return round_up(bytes, std::bit_floor(bytes) / 8); }

void* system_allocate(std::size_t bytes) {
  const std::size_t boundary = bytes >= 2 * huge_page ? huge_page : alignment;
  void* buffer = std::aligned_alloc(boundary, round_up(bytes, boundary));
#ifdef MADV_HUGEPAGE
  if (buffer != nullptr && boundary == huge_page) madvise(buffer, bytes, MADV_HUGEPAGE);
#endif
  return buffer;
}

class Pool {
 public:
  void* take(std::size_t bytes) {
    const std::scoped_lock lock(mutex_);
    void* buffer = reuse(bytes);
    if (buffer == nullptr) {
      // What is in use and what is idle together stay within twice the most that was ever in use.
      trim(2 * std::max(peak_bytes_, used_bytes_ + bytes) - used_bytes_ - bytes);
      buffer = system_allocate(bytes);
    }
    if (buffer != nullptr) peak_bytes_ = std::max(peak_bytes_, used_bytes_ += bytes);
    return buffer;
  }

  void give(void* buffer, std::size_t bytes) noexcept {
    const std::scoped_lock lock(mutex_);
    used_bytes_ -= bytes;
    idle_bytes_ += bytes;
    idle_.push_back({buffer, bytes});
    trim(max_idle_bytes);
  }

  bool free_idle() {
    const std::scoped_lock lock(mutex_);
    const bool had_any = !idle_.empty();
    trim(0);
    return had_any;
  }

  std::mutex& mutex() { return mutex_; }

 private:
  struct Idle {
    void* buffer;
    std::size_t bytes;
  };

  // The most recently freed buffer is the likeliest to be in cache.
  void* reuse(std::size_t bytes) {
    const auto newest_first = std::views::reverse(idle_);
    const auto match = std::ranges::find(newest_first, bytes, &Idle::bytes);
    if (match == newest_first.end()) return nullptr;
    void* buffer = match->buffer;
    idle_.erase(std::next(match).base());
    idle_bytes_ -= bytes;
    return buffer;
  }

  void trim(std::size_t limit) {
    while (idle_bytes_ > limit || idle_.size() > max_idle_buffers) {
      std::free(idle_.front().buffer);
      idle_bytes_ -= idle_.front().bytes;
      idle_.erase(idle_.begin());
    }
  }

  std::mutex mutex_;
  SmallVector<Idle, max_idle_buffers + 1> idle_;  // Oldest first. It never allocates.
  std::size_t used_bytes_ = 0, idle_bytes_ = 0, peak_bytes_ = 0;
};

Pool& pool() {
  // Never destroyed, since static tensors may outlive it, and not on the heap, which may be full when it is first used.
  alignas(Pool) static std::array<std::byte, sizeof(Pool)> storage;
  static Pool& instance = *::new (storage.data()) Pool;
  return instance;
}

}  // namespace

void* allocate_buffer(std::size_t bytes) {
  require_within_machine(bytes);
  do {
    void* buffer = bytes < min_pooled_bytes ? system_allocate(bytes) : pool().take(pooled_size(bytes));
    if (buffer != nullptr) return buffer;
  } while (free_idle_buffers());
  fail_out_of_memory(bytes);
}

bool free_idle_buffers() { return pool().free_idle(); }

std::mutex& buffer_pool_mutex() { return pool().mutex(); }

void free_buffer(void* buffer, std::size_t bytes) noexcept {
  if (bytes < min_pooled_bytes) std::free(buffer);
  else pool().give(buffer, pooled_size(bytes));
}

}  // namespace lamina::detail
