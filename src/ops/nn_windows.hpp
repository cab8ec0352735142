#pragma once

#include "src/ops/shape.hpp"

// Sliding windows, for convolution and pooling.
namespace lamina::detail {

// The windows along one axis. Tap t of window i is at i * stride + t * dilation of the padded axis.
struct Windows {
  std::int64_t length;  // Of the axis, before padding.
  std::int64_t taps, stride, padding, dilation;
  std::int64_t count;

  // The part of the padded axis that the windows reach.
  std::int64_t reach() const { return (count - 1) * stride + (taps - 1) * dilation + 1; }
  // One tap of every window.
  Span tap(std::int64_t t) const { return make_span(t * dilation, count, stride); }
  // Every tap of the first window.
  Span window() const { return make_span(0, taps, dilation); }
};

// Height, then width.
using Windows2d = std::array<Windows, 2>;

// Checks the parameters, each one number or two, against the last two dims of `shape`. With ceil_mode a last window may
// hang over the end, if it starts before the padding does.
Windows2d checked_windows(const Shape& shape, const IntList& kernel_size, const IntList& stride, const IntList& padding,
                          const IntList& dilation, bool ceil_mode);

// Pads the last two axes of x with `value`, as far as the windows reach.
Tensor pad_for_windows(const Tensor& x, const Windows2d& windows, Scalar value);

// Turns a padded axis into one that counts the windows, and inserts one for their taps at `tap_axis`, at or before it.
Tensor unfold(const Tensor& x, std::int64_t axis, const Windows& windows, std::int64_t tap_axis);

}  // namespace lamina::detail
