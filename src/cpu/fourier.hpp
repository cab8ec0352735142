#pragma once

#include "lamina/tensor.hpp"
#include "src/primitives/fourier.hpp"

namespace lamina::detail::host {

// The destination is row-major, and does not overlap x.
void transform_into(const Tensor& destination, const Fft& op, const Tensor& x);

}  // namespace lamina::detail::host
