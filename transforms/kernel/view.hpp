#pragma once

#include <cstddef>
#include <cstdint>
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

// It refers to the buffer, whose tensor, if it has one, is concrete.
BufferView view_of(const RawBuffer& buffer);

// These copy `count` elements, starting at number `first` of the view in row-major order.
void read_elements(const BufferView& view, std::int64_t first, std::int64_t count, std::byte* destination);
void write_elements(const BufferView& view, std::int64_t first, std::int64_t count, const std::byte* source);

// Whether they share a byte. A strided view of more than two dims is taken to cover its gaps.
bool overlap(const BufferView& a, const BufferView& b);

// Whether element i of each is in the same place, for every i.
bool coincide(const BufferView& a, const BufferView& b);

// Whether two elements of a view of at most two dims are in the same place.
bool repeats_elements(const BufferView& view);

}  // namespace lamina::detail
