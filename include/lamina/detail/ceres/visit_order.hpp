#pragma once

#include <cstddef>
#include <cstdint>
#include <thread>
#include <vector>

namespace lamina::detail {

// Ceres evaluates blocks in an order of its own, so most of what a block costs is waiting for memory. But the order is
// the same in each pass, and the last pass tells what to prefetch. Only the thread that starts a pass takes part.
class VisitOrder {
 public:
  struct Visit {
    std::size_t block = 0;
    const void* cost_function = nullptr;  // It may be gone by now.
  };

  void resize(std::size_t blocks) { visits_.resize(blocks); }

  void start_pass() {
    position_ = 0;
    thread_ = std::this_thread::get_id();
  }

  // Notes a visit, and returns one that is likely to come soon, or null.
  const Visit* note(const Visit& visit) {
    if (std::this_thread::get_id() != thread_ || position_ == visits_.size()) return nullptr;
    visits_[position_++] = visit;
    return position_ + lead < visits_.size() ? &visits_[position_ + lead] : nullptr;
  }

 private:
  static constexpr std::size_t lead = 3;

  std::thread::id thread_;
  std::vector<Visit> visits_;
  [[maybe_unused]] char gap_[64]{};  // Keeps what one thread writes off the cache lines that the others read.
  std::size_t position_ = 0;
};

// Starts to load memory that need not exist.
inline void prefetch(const void* start, std::size_t bytes) {
  const auto first = reinterpret_cast<std::uintptr_t>(start);
  for (std::uintptr_t line = first & ~std::uintptr_t{63}; line < first + bytes; line += 64)
    __builtin_prefetch(reinterpret_cast<const void*>(line));  // NOLINT(performance-no-int-to-ptr)
  __asm__ volatile("");                                       // GCC drops the calls of a function that only prefetches.
}

}  // namespace lamina::detail
