#include "lamina/ops/elementwise.hpp"
#include "lamina/ops/nn.hpp"
#include "src/ops/nn_windows.hpp"

namespace lamina::nn {

using namespace detail;

namespace {

Windows2d pooling_windows(const Tensor& input, const IntList& kernel_size, const IntList& stride,
                          const IntList& padding, const IntList& dilation, bool ceil_mode) {
  if ((input.ndim() != 3 && input.ndim() != 4) || input.size(-2) == 0 || input.size(-1) == 0)
    fail<ShapeError>(
        "input must be [batch, channels, height, width] or [channels, height, width] with some pixels, got {}",
        input.shape());
  if (input.dtype() == boolean) fail<DTypeError>("input cannot be bool; convert it with to(dtype)");
  const Windows2d windows =
      checked_windows(input.shape(), kernel_size, stride.empty() ? kernel_size : stride, padding, dilation, ceil_mode);
  for (const Windows& w : windows)
    if (w.padding > w.taps / 2)
      fail<ValueError>("padding must be at most half the kernel size, got {} and {}", w.padding, w.taps);
  return windows;
}

// How many elements each window averages. The overhang of ceil_mode never counts.
Tensor window_sizes(const Windows& w, bool count_include_pad, Device device) {
  const std::int64_t margin = count_include_pad ? 0 : w.padding;
  const Tensor starts = iota({w.count}, 0, device) * w.stride;
  return minimum(starts + w.taps, w.length + 2 * w.padding - margin) - maximum(starts, margin);
}

}  // namespace

Tensor max_pool2d(const Tensor& input, const IntList& kernel_size, const IntList& stride, const IntList& padding,
                  const IntList& dilation, bool ceil_mode) {
  const OpScope op("nn::max_pool2d", input);
  const Windows2d windows = pooling_windows(input, kernel_size, stride, padding, dilation, ceil_mode);
  const Tensor padded = pad_for_windows(input, windows, -infinity);
  // One reduction over the whole window, so that tied elements share the derivative equally.
  const Tensor taps = unfold(unfold(padded, input.ndim() - 1, windows[1], 0), input.ndim() - 1, windows[0], 0);
  return reduce(Combiner::Max, taps, {0, 1});
}

Tensor avg_pool2d(const Tensor& input, const IntList& kernel_size, const IntList& stride, const IntList& padding,
                  bool ceil_mode, bool count_include_pad) {
  const OpScope op("nn::avg_pool2d", input);
  const Windows2d windows = pooling_windows(input, kernel_size, stride, padding, 1, ceil_mode);
  Tensor sums = pad_for_windows(input, windows, 0);
  for (std::int64_t axis = 0; axis < 2; ++axis)
    sums = reduce(Combiner::Sum, unfold(sums, input.ndim() - 2 + axis, windows[axis], 0), {0});
  const Tensor sizes = insert_axis(window_sizes(windows[0], count_include_pad, op.device()), 1) *
                       window_sizes(windows[1], count_include_pad, op.device());
  return binary(BinaryFn::Div, sums, conform(sizes, type_of(sums)));
}

}  // namespace lamina::nn
