#pragma once

#include <cstdint>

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

// The blocks that are copied to the scratch memory: b by as many columns as fit, and a by rows.
inline constexpr std::int64_t gemm_block_depth_bytes = 2048;
inline constexpr std::int64_t gemm_block_bytes = 128 * gemm_block_depth_bytes;
inline constexpr std::int64_t gemm_block_rows = 96;

}  // namespace lamina::detail::host
