#pragma once

#include "src/cpu/kernels.hpp"
#include "src/cpu/simd/elementwise.hpp"

namespace lamina::detail::host {

// For compiled code: the kernels for this processor, and the size of their vectors.
ElementKernels& element_kernels();
std::int64_t vector_bytes();
ElementKernels element_kernels_of(Isa chosen);

}  // namespace lamina::detail::host
