#pragma once

#include <atomic>
#include <cstdint>

#include "src/core/dense.hpp"
#include "src/cpu/parallel.hpp"

namespace lamina::detail::host {

// Whether one pass over concrete int64 positions shows them all to be in [0, size). It gives up on a strided tensor.
inline bool is_plainly_in_range(const Tensor& positions, std::int64_t size) {
  const Dense& stored = dense(positions);
  if (!stored.is_row_major) return false;
  const auto* values = stored.elements<std::uint64_t>();
  const auto highest = static_cast<std::uint64_t>(size - 1);
  std::atomic<bool> all_are = true;
  parallel_for(stored.numel, 1, [&](std::int64_t first, std::int64_t last) {
    std::uint64_t signs = 0;
#pragma omp simd reduction(| : signs)
    for (std::int64_t i = first; i < last; ++i) signs |= values[i] | (highest - values[i]);
    if (static_cast<std::int64_t>(signs) < 0) all_are = false;
  });
  return all_are;
}

}  // namespace lamina::detail::host
