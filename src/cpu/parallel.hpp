#pragma once

#include <cstdint>

#include "lamina/detail/function_ref.hpp"

namespace lamina::detail::host {

// About this many cheap element operations pay for waking the threads.
inline constexpr std::int64_t parallel_threshold = 32768;

using RangeBody = FunctionRef<void(std::int64_t first, std::int64_t last)>;

void run_on_threads(std::int64_t count, std::int64_t total_cost, RangeBody body);

// Covers [0, count) with calls of body(first, last), on several threads if count * cost_per_item is worth it. Inside
// another parallel_for it stays on its thread. An exception from the body comes out of this call.
template <class Body>
void parallel_for(std::int64_t count, std::int64_t cost_per_item, const Body& body) {
  std::int64_t total_cost = 0;
  if (__builtin_mul_overflow(count, cost_per_item, &total_cost)) total_cost = INT64_MAX;
  if (count > 1 && total_cost >= parallel_threshold) run_on_threads(count, total_cost, body);
  else if (count > 0) body(std::int64_t{0}, count);
}

}  // namespace lamina::detail::host
