#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>

#include "lamina/buffers.hpp"

// The caller's elements, however they lie. Nothing here allocates.
namespace lamina::detail {

struct BufferView {
  std::byte* data = nullptr;
  std::int64_t size = 0;
  DType dtype = float64;
  bool is_row_major = true;
  std::span<const std::int64_t> shape{}, strides{};  // Empty for a plain range.
};

// These copy `count` elements, starting at number `first` of the view in row-major order.
void read_elements(const BufferView& view, std::int64_t first, std::int64_t count, std::byte* destination);
void write_elements(const BufferView& view, std::int64_t first, std::int64_t count, const std::byte* source);

bool strided_overlap(const BufferView& a, const BufferView& b);

// Whether they share a byte. A strided view of more than two dims is taken to cover its gaps.
inline bool overlap(const BufferView& a, const BufferView& b) {
  if (a.size == 0 || b.size == 0) return false;
  if (!a.is_row_major || !b.is_row_major) return strided_overlap(a, b);
  const auto ends_after = [](const BufferView& view, const std::byte* place) {
    return std::less<>()(place, view.data + view.size * size_of(view.dtype));
  };
  return ends_after(a, b.data) && ends_after(b, a.data);
}

// Whether element i of each is in the same place, for every i.
bool coincide(const BufferView& a, const BufferView& b);

// Whether two elements of a view of at most two dims are in the same place.
bool repeats_elements(const BufferView& view);

}  // namespace lamina::detail
