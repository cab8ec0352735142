#pragma once

#include <cstddef>
#include <cstdint>

#include "lamina/dtype.hpp"
#include "src/cpu/simd/isa.hpp"
#include "src/cpu/simd/products_gemm.hpp"

// Matrix products on raw pointers, for the MatMul kernel and for generated code.
namespace lamina::detail::host {

// Stays on its thread and allocates nothing. c overlaps neither a nor b, and `scratch` is gemm_scratch_bytes of memory,
// aligned to 64 bytes. Integer arithmetic wraps.
using GemmFunction = void (*)(const Gemm& gemm, const void* a, const void* b, void* c, void* scratch);

// The fastest for this processor, for any dtype but bool.
GemmFunction gemm_function(DType dtype);

// Enough for these sizes or smaller ones, with any strides and on any processor. Always under 1 MiB.
std::size_t gemm_scratch_bytes(std::int64_t m, std::int64_t n, std::int64_t k, DType dtype);

template <Isa isa>
GemmFunction gemm_function_for(DType dtype);

}  // namespace lamina::detail::host
