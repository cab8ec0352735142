#pragma once

#include "src/cpu/kernels.hpp"

namespace lamina::detail::host {

// For compiled code: the size of the kernels' vectors, and their maths functions of such vectors.
std::int64_t vector_bytes();
const void* vector_function(UnaryFn fn, DType dtype);
const void* vector_function(BinaryFn fn, DType dtype);
// It returns the sine of its first argument, and stores the cosine where its second points.
const void* vector_sine_and_cosine(DType dtype);

}  // namespace lamina::detail::host
