#pragma once

#include "lamina/tensor.hpp"

namespace lamina {

// A real input is its own real part and its own conjugate.
Tensor real(const Tensor& input);
Tensor imag(const Tensor& input);
Tensor conj(const Tensor& input);
Tensor angle(const Tensor& input);  // From -pi to pi.
Tensor sgn(const Tensor& input);    // input / abs(input), and 0 at 0.

// The two tensors broadcast, and have one floating dtype.
Tensor complex(const Tensor& real, const Tensor& imag);
Tensor polar(const Tensor& abs, const Tensor& angle);

// The real and imaginary parts as a last dim of size 2, and back.
Tensor view_as_real(const Tensor& input);
Tensor view_as_complex(const Tensor& input);

// sum(conj(input) * other), of two vectors.
Tensor vdot(const Tensor& input, const Tensor& other);

}  // namespace lamina
