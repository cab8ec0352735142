#pragma once

#include "src/core/inputs.hpp"
#include "src/primitives/elementwise.hpp"

namespace lamina::detail::host {

Tensor kernel(const Unary& op, const Tensor& x);
Tensor kernel(const Binary& op, const Tensor& a, const Tensor& b);
Tensor kernel(const Compare& op, const Tensor& a, const Tensor& b);
Tensor kernel(const Select& op, const Tensor& condition, const Tensor& if_true, const Tensor& if_false);
Tensor kernel(const Fma& op, const Tensor& a, const Tensor& b, const Tensor& c);
Tensor kernel(const Convert& op, const Tensor& x);
inline Tensor kernel(const StopGradient&, const Tensor& x) { return x; }
TensorList kernel(const Check& op, const Inputs& inputs);

// For compiled code: the size of the kernels' vectors, and their maths functions of such vectors.
std::int64_t vector_bytes();
const void* vector_function(UnaryFn fn, DType dtype);
const void* vector_function(BinaryFn fn, DType dtype);
// It returns the sine of its first argument, and stores the cosine where its second points.
const void* vector_sine_and_cosine(DType dtype);

}  // namespace lamina::detail::host
