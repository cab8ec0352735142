#pragma once

#include <array>
#include <cstddef>

#include "src/core/dense.hpp"
#include "src/core/dtypes.hpp"
#include "src/cpu/simd/elementwise.hpp"

namespace lamina::detail::host {

// Runs a kernel over operands of one non-empty shape and any strides. The result is laid out in the operands' order,
// and an axis that all of them repeat is computed once and repeated.
template <std::size_t N>
Tensor map_strided(const ElementKernel& kernel, DType result_dtype, const std::array<const Dense*, N>& operands);

// Calls a loop with as many operands as it takes.
template <std::size_t N>
void call(ElementLoop loop, void* out, const std::array<const void*, N>& in, std::int64_t count, unsigned repeated) {
  loop(out, in[0], in[1 % N], in[2 % N], count, repeated);
}

inline std::byte* element_at(const Dense& x, std::int64_t offset) {
  return x.data + offset * element_bytes(x.type.dtype);
}

}  // namespace lamina::detail::host
