#pragma once

#include "lamina/tensor.hpp"

namespace lamina::detail {

// A smaller constant stays as it is in a recording, since little can grow from it.
inline constexpr std::int64_t min_deferred_elements = 64;

// Whether any of a tensor's numbers are yet to be computed.
bool is_recorded(const Tensor& tensor);
// Whether a tensor and all its derivatives have been computed and are finite.
bool is_known_finite(const Tensor& x);
// Whether a bool tensor has been computed and is true throughout, in every example.
bool is_known_true(const Tensor& x);
// How many numbers a tensor holds in all its examples and derivatives, but for the recorded ones.
std::int64_t computed_elements(const Tensor& tensor);

// A tangent or cotangent for a derivative at `point`. If that is being recorded, so is all that comes of the seed: run
// at once, the linear ops on many seeds would store tensors far larger than any that compiled code needs.
Tensor deferred_seed(const Tensor& seed, const TensorList& point);
// The same for a constant that its mask makes into seeds of this many elements.
Tensor deferred_seed(const Tensor& constant, const TensorList& point, std::int64_t elements);

// Where a mask is true in any direction of the Jacobian that is being taken, so that they can all share it.
Tensor in_any_direction(const Tensor& mask);

// The same value, as a variable of the capturing layer's graph. The layers inside that one stay wrapped around it.
Tensor deferred(const Tensor& tensor);

}  // namespace lamina::detail
