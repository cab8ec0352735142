#include "transforms/provenance/layout.hpp"

#include <algorithm>
#include <functional>

#include "src/ops/building_blocks.hpp"

namespace lamina::detail {

Digits digits_of(const Shape& shape, const Axes& axes) {
  const Strides strides = row_major_strides(shape);
  Digits digits;
  for (const std::int64_t axis : axes)
    if (shape[axis] > 1) digits.push_back({strides[axis], shape[axis]});
  return digits;
}

std::optional<std::int64_t> axis_of(const Digit& digit, const Shape& shape) {
  const Strides strides = row_major_strides(shape);
  for (std::int64_t axis = 0; axis < rank_of(shape); ++axis)
    if (digit.stride % strides[axis] == 0 && (strides[axis] * shape[axis]) % (digit.stride * digit.size) == 0)
      return axis;
  return none;
}

std::optional<Digits> moved(const Digits& digits, const Shape& from, const Shape& to, const Axes& destinations) {
  Digits result;
  for (const Digit& digit : digits) {
    const std::optional<std::int64_t> axis = axis_of(digit, from);
    if (!axis || destinations[*axis] < 0) return none;
    const std::int64_t within_axis = digit.stride / row_major_strides(from)[*axis];
    result.push_back({within_axis * row_major_strides(to)[destinations[*axis]], digit.size});
  }
  return result;
}

std::optional<Layout> moved(const Layout& layout, const Shape& from, const Shape& to, const Axes& destinations) {
  const std::optional<Digits> batch = moved(layout.batch, from, to, destinations);
  const std::optional<Digits> values = moved(layout.values, from, to, destinations);
  return batch && values ? std::optional(Layout{*batch, *values}) : none;
}

Lines::Lines(const Shape& shape, const Digits& batch, const Digit& along) : original_(shape) {
  Digits digits = batch;
  digits.push_back(along);
  Digits descending = digits;
  std::ranges::sort(descending, std::greater());

  // One axis for each digit, and one for each gap between them.
  Axes digit_axes(digits.size(), 0);
  std::int64_t remaining = numel_of(shape);
  for (const Digit& digit : descending) {
    if (const std::int64_t gap = remaining / (digit.stride * digit.size); gap > 1) split_.push_back(gap);
    digit_axes[std::ranges::find(digits, digit) - digits.begin()] = rank_of(split_);
    split_.push_back(digit.size);
    remaining = digit.stride;
  }
  if (remaining > 1) split_.push_back(remaining);

  const Axes batch_axes = sublist(digit_axes, 0, rank_of(digit_axes) - 1);
  const Axes gaps = other_axes(digit_axes, rank_of(split_));
  order_ = joined(batch_axes, gaps, Axes{digit_axes.back()});
  lines_ = {numel_of(picked(split_, batch_axes)), numel_of(picked(split_, gaps)), along.size};
}

Tensor Lines::of(const Tensor& x) const { return reshape_to(permute_axes(reshape_to(x, split_), order_), lines_); }

Tensor Lines::restore(const Tensor& lines) const {
  const Tensor parts = reshape_to(expand_to(lines, lines_), picked(split_, order_));
  return reshape_to(permute_axes(parts, inverse_permutation(order_)), original_);
}

}  // namespace lamina::detail
