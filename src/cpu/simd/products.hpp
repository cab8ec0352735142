#pragma once

#include <cstddef>
#include <cstdint>

#include "lamina/dtype.hpp"
#include "src/cpu/simd/isa.hpp"

// Matrix products on raw pointers, for the MatMul kernel and for generated code.
namespace lamina::detail::host {

// Element (i, j) of matrix t is i row + j column + t batch elements from the first. A stride may be 0 or negative.
struct MatrixStrides {
  std::int64_t row, column, batch = 0;
};

// c = a b, or c += a b, for `count` triples in turn: a is [m, k], b is [k, n] and c is [m, n]. Any size may be 0.
struct Gemm {
  std::int64_t m, n, k;
  MatrixStrides a, b, c;
  std::int64_t count = 1;
  bool accumulate = false;
  bool bypass_cache = false;  // A hint that c is too large to stay in cache until it is read.
};

// Stays on its thread and allocates nothing. c overlaps neither a nor b, and `scratch` is gemm_scratch_bytes of memory,
// aligned to 64 bytes. Integer arithmetic wraps.
using GemmFunction = void (*)(const Gemm& gemm, const void* a, const void* b, void* c, void* scratch);

// The fastest for this processor, for any dtype but bool.
GemmFunction gemm_function(DType dtype);

// Enough for these sizes or smaller ones, with any strides and on any processor. Always under 1 MiB.
std::size_t gemm_scratch_bytes(std::int64_t m, std::int64_t n, std::int64_t k, DType dtype);

// The blocks that are copied to the scratch memory: b by as many columns as fit, and a by rows.
inline constexpr std::int64_t gemm_block_depth_bytes = 2048;
inline constexpr std::int64_t gemm_block_bytes = 128 * gemm_block_depth_bytes;
inline constexpr std::int64_t gemm_block_rows = 96;

template <Isa isa>
GemmFunction gemm_function_for(DType dtype);
template <>
GemmFunction gemm_function_for<Isa::Baseline>(DType dtype);
template <>
GemmFunction gemm_function_for<Isa::Avx2>(DType dtype);
template <>
GemmFunction gemm_function_for<Isa::Avx512>(DType dtype);

}  // namespace lamina::detail::host
