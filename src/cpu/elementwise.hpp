#pragma once

#include "src/cpu/kernels.hpp"
#include "src/cpu/simd/elementwise.hpp"

namespace lamina::detail::host {

// For compiled code: the kernels for this processor, and the size of their vectors.
ElementKernels& element_kernels();
std::int64_t vector_bytes();
bool has_fused_multiply_add();  // Whatever LAMINA_ISA says.

}  // namespace lamina::detail::host
