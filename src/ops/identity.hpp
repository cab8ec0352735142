#pragma once

#include "src/ops/building_blocks.hpp"

namespace lamina::detail {

// A matrix of zeros with ones at (i, i + offset).
inline Tensor shifted_identity(const TensorType& type, std::int64_t offset) {
  const std::int64_t columns = type.shape[1];
  const std::int64_t first_row = std::max<std::int64_t>(-offset, 0);
  const std::int64_t count = std::min(type.shape[0], columns - offset) - first_row;
  if (count <= 0) return filled(type, 0);
  const Span diagonal{.start = first_row * (columns + 1) + offset, .size = count, .step = columns + 1};
  return reshape_to(embed_in_zeros(filled(with_shape(type, {count}), 1), {numel_of(type.shape)}, 0, diagonal),
                    type.shape);
}

}  // namespace lamina::detail
