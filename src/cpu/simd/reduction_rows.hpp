#pragma once

#include <cstdint>

#include "lamina/dtype.hpp"
#include "src/cpu/simd/isa.hpp"

namespace lamina::detail::host {

// Each scales or shifts a row by reductions of it. Standardise is (x - mean) / sqrt(variance + eps).
enum class Normalisation : std::uint8_t { Softmax, LogSoftmax, Standardise };

// Normalises one row, and prefetches what follows it. It is false if a sum of squares has left the safe range.
using RowLoop = bool (*)(const void* in, void* out, std::int64_t length, double eps);

// For a floating dtype, and rows of at least a vector.
template <Isa isa>
RowLoop row_loop_for(Normalisation normalisation, DType dtype);

}  // namespace lamina::detail::host
