#pragma once

#include "src/core/inputs.hpp"
#include "src/primitives/primitive.hpp"

// A complex tensor is a pair of real ones: a tracer of a permanent layer that is inside all others. That layer turns
// each primitive into real ones, so no other layer, graph or kernel sees a complex number.
namespace lamina::detail {

struct ComplexParts {
  Tensor re, im;
};

// The two have one floating type.
Tensor complex_of(Tensor re, Tensor im);
// The imaginary part of a real tensor is zeros.
ComplexParts split_complex(const Tensor& z);

// The parts in a last axis of size 2, and back. There and back again copies nothing.
Tensor interleaved(const Tensor& z);
Tensor from_interleaved(const Tensor& parts);
TensorType interleaved_type(const TensorType& complex_type);

// Whether the tensor is complex, and no transform has either part.
bool is_untraced_complex(const Tensor& x);

// To read a complex tensor gives a row-major Dense with its dtype, for files and the user's memory. No op takes that.
// This gives the tensor for such a Dense, with any strides. One that is not complex stays as it is.
Tensor from_stored(const Tensor& stored);

// The rules of the layer, in src/ops/complex_rules.cpp. A primitive that has no meaning for them is a DTypeError.
TensorList bind_complex(const Primitive& primitive, const Inputs& inputs);

}  // namespace lamina::detail
