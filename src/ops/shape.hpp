#pragma once

#include "lamina/index.hpp"
#include "src/ops/validation.hpp"

// What the shape, indexing and convolution ops share.
namespace lamina::detail {

// checked_axis for an op that has no meaning on a 0-d tensor.
std::int64_t existing_axis(const Tensor& x, std::int64_t dim);

// The span of x[position] on an axis of `size` elements, or an IndexError.
Span checked_position(std::int64_t position, std::int64_t axis, std::int64_t size);
// The span of a slice on an axis of `size` elements. Its bounds are clamped, as in Python.
Span checked_slice(const Slice& range, std::int64_t size);

// `size` positions. A step that is never taken becomes 1, so that it cannot overflow a stride.
inline Span make_span(std::int64_t start, std::int64_t size, std::int64_t step = 1) {
  return {.start = size == 0 ? 0 : start, .size = size, .step = size > 1 ? step : 1};
}

inline Tensor flattened(const Tensor& x) { return reshape_to(x, {x.numel()}); }
// For an op that treats a 0-d tensor as a vector of one element.
inline Tensor at_least_1d(const Tensor& x) { return x.ndim() == 0 ? flattened(x) : x; }

}  // namespace lamina::detail
