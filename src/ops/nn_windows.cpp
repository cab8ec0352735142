#include "src/ops/nn_windows.hpp"

#include "lamina/ops/elementwise.hpp"
#include "lamina/ops/shape.hpp"

namespace lamina::detail {
namespace {

// Past this many taps, one Gather stands in for a slice each.
constexpr std::int64_t max_sliced_taps = 32;

std::int64_t checked_entry(std::string_view parameter, const IntList& list, std::size_t axis, std::int64_t least) {
  if (list.empty() || list.size() > 2) fail<ValueError>("{} must be one number or two, got {}", parameter, list);
  const std::int64_t value = axis == 0 ? list.front() : list.back();
  if (value < least) fail<ValueError>("{} must be at least {}, got {}", parameter, least, value);
  return value;
}

std::int64_t count_windows(const Windows& w, bool ceil_mode) {
  if (w.padding > max_numel) fail<ShapeError>("padding {} is too large; a tensor has at most 2^48 elements", w.padding);
  const std::int64_t padded = w.length + 2 * w.padding;
  std::int64_t count = 0;
  if (w.taps - 1 <= 4 * max_numel / w.dilation) {
    const std::int64_t room = padded - ((w.taps - 1) * w.dilation + 1);
    if (room >= 0) count = room / w.stride + 1;
    const bool has_remainder = room >= 0 ? room % w.stride != 0 : -room < w.stride;
    if (ceil_mode && has_remainder) ++count;
    if (ceil_mode && count > 1 && (count - 1) * w.stride >= w.length + w.padding) --count;
  }
  if (count == 0)
    fail<ShapeError>("a kernel of size {} with dilation {} does not fit in size {} with padding {}", w.taps, w.dilation,
                     w.length, w.padding);
  return count;
}

}  // namespace

Windows2d checked_windows(const Shape& shape, const IntList& kernel_size, const IntList& stride, const IntList& padding,
                          const IntList& dilation, bool ceil_mode) {
  Windows2d windows{};
  for (std::size_t axis = 0; axis < 2; ++axis) {
    windows[axis] = {.length = shape[shape.size() - 2 + axis],
                     .taps = checked_entry("the kernel size", kernel_size, axis, 1),
                     .stride = checked_entry("stride", stride, axis, 1),
                     .padding = checked_entry("padding", padding, axis, 0),
                     .dilation = checked_entry("dilation", dilation, axis, 1),
                     .count = 0};
  }
  for (Windows& w : windows) w.count = count_windows(w, ceil_mode);
  return windows;
}

Tensor pad_for_windows(const Tensor& x, const Windows2d& windows, Scalar value) {
  const auto after = [](const Windows& w) { return std::max<std::int64_t>(w.reach() - w.padding - w.length, 0); };
  const auto& [rows, columns] = windows;
  return pad(x, {columns.padding, after(columns), rows.padding, after(rows)}, value);
}

Tensor unfold(const Tensor& x, std::int64_t axis, const Windows& windows, std::int64_t tap_axis) {
  const Shape shape = inserted(replaced(x.shape(), axis, windows.count), tap_axis, windows.taps);
  require_valid_shape(shape);
  if (windows.count == 1) return reshape_to(move_axis(slice_axis(x, axis, windows.window()), axis, tap_axis), shape);
  if (windows.stride == windows.taps && windows.dilation == 1) {
    const Shape tiled = inserted(replaced(x.shape(), axis, windows.count), axis + 1, windows.taps);
    return move_axis(reshape_to(slice_axis(x, axis, make_span(0, windows.reach())), tiled), axis + 1, tap_axis);
  }
  if (windows.taps > max_sliced_taps) {
    const Tensor positions = iota({windows.taps, 1}, 0, x.device()) * windows.dilation +
                             iota({windows.count}, 0, x.device()) * windows.stride;
    return move_axis(bind(Gather{axis, 0}, x, positions), axis, tap_axis);
  }
  TensorList taps;
  for (std::int64_t t = 0; t < windows.taps; ++t) taps.push_back(slice_axis(x, axis, windows.tap(t)));
  return reshape_to(concat(taps, tap_axis), shape);
}

}  // namespace lamina::detail
