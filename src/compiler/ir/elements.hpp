#pragma once

#include <concepts>

#include "src/core/dense.hpp"
#include "src/core/dtypes.hpp"

namespace lamina::detail::compiler {

// Whether the test holds for the bytes of each element, which it sees in row-major order. The tensor is not empty.
template <std::predicate<const std::byte*> Test>
bool all_elements(const Dense& tensor, const Test& test) {
  const Shape& shape = tensor.type.shape;
  const std::int64_t bytes = element_bytes(tensor.type.dtype);
  IntList index(shape.size(), 0);
  for (std::int64_t offset = 0; test(tensor.data + offset * bytes);) {
    std::int64_t dim = rank_of(shape) - 1;
    for (; dim >= 0 && index[dim] + 1 == shape[dim]; --dim)
      offset -= std::exchange(index[dim], 0) * tensor.strides[dim];
    if (dim < 0) return true;
    ++index[dim];
    offset += tensor.strides[dim];
  }
  return false;
}

}  // namespace lamina::detail::compiler
