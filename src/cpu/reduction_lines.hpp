#pragma once

#include <algorithm>
#include <cstdint>

#include "src/core/shapes.hpp"
#include "src/cpu/parallel.hpp"

namespace lamina::detail::host {

// A row-major tensor as [outer, length, inner]: outer * inner lines along one axis, each with stride `inner`.
struct Lines {
  static constexpr std::int64_t max_width = 512;

  Lines(const Shape& shape, std::int64_t axis) : length(shape[axis]) {
    for (std::int64_t i = 0; i < axis; ++i) outer *= shape[i];
    for (std::int64_t i = axis + 1; i < rank_of(shape); ++i) inner *= shape[i];
  }

  // Calls visit(i, j, width), on several threads, for the neighbouring lines [i, :, j] to [i, :, j + width - 1].
  template <class Visit>
  void for_each_bundle(std::int64_t cost_per_element, const Visit& visit) const {
    parallel_for(outer * inner, length * cost_per_element, [&](std::int64_t first, std::int64_t last) {
      std::int64_t i = first / inner;
      std::int64_t j = first % inner;
      while (first < last) {
        const std::int64_t width = std::min({inner - j, last - first, max_width});
        visit(i, j, width);
        first += width;
        j += width;
        if (j == inner) {
          ++i;
          j = 0;
        }
      }
    });
  }

  std::int64_t outer = 1, length, inner = 1;
};

}  // namespace lamina::detail::host
