#include "src/runtime/kernel/view.hpp"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <numeric>

#include "src/core/dtypes.hpp"
#include "src/core/rounding.hpp"

namespace lamina::detail {
namespace {

// Calls copy(place in the view, place in the row-major array, bytes) for the elements from `first` on.
template <class Byte, class Copy>
void for_each_place(const BufferView& view, std::int64_t first, std::int64_t count, Byte* array, const Copy& copy) {
  if (count == 0) return;
  if (view.is_row_major)
    return copy(view.data + first * element_bytes(view.dtype), array, count * element_bytes(view.dtype));

  const auto start_of = [&](std::int64_t row) {
    std::int64_t offset = 0;
    for (std::size_t dim = view.shape.size() - 1; dim-- > 1; row /= view.shape[dim])
      offset += row % view.shape[dim] * view.strides[dim];
    return offset + row * view.strides[0];
  };
  const std::int64_t columns = view.shape.back();
  const std::int64_t step = view.strides.back();
  const auto copy_all = [&](auto bytes) {
    for (std::int64_t row = first / columns, column = first % columns; count > 0; ++row, column = 0) {
      std::byte* const start = view.data + start_of(row) * bytes;
      const std::int64_t last = std::min(columns, column + count);
      count -= last - column;
      for (; column < last; ++column, array += bytes) copy(start + column * step * bytes, array, bytes);
    }
  };
  if (is_complex(view.dtype)) return copy_all(element_bytes(view.dtype));
  with_element_type(view.dtype, [&]<class T>() { copy_all(std::integral_constant<std::int64_t, sizeof(T)>()); });
}

// The addresses from `first` to below `last`.
struct Interval {
  std::int64_t first, last;
};

Interval bounds_of(const BufferView& view) {
  const auto start = static_cast<std::int64_t>(reinterpret_cast<std::uintptr_t>(view.data));
  if (view.is_row_major) return {start, start + view.size * element_bytes(view.dtype)};
  Interval bounds{start, start + element_bytes(view.dtype)};
  for (std::size_t dim = 0; dim < view.shape.size(); ++dim) {
    const std::int64_t reach = (view.shape[dim] - 1) * view.strides[dim] * element_bytes(view.dtype);
    (reach < 0 ? bounds.first : bounds.last) += reach;
  }
  return bounds;
}

struct Repetition {
  std::int64_t count = 1, step = 1;

  std::int64_t reach() const { return (count - 1) * step; }
  // Which of the copies of `piece` meet `target`.
  Interval meeting(const Interval& piece, const Interval& target) const {
    const auto steps_to_cover = [&](std::int64_t gap) { return gap <= 0 ? 0 : std::min(count, ceil_div(gap, step)); };
    return {steps_to_cover(target.first - piece.last + 1), steps_to_cover(target.last - piece.first)};
  }
};

// A view's bytes as one piece, repeated along a line, and that line repeated.
struct Lattice {
  explicit Lattice(const BufferView& view) : piece(bounds_of(view)) {
    if (view.is_row_major || view.shape.size() > 2) return;
    const auto along = [&](std::size_t dim) {
      if (dim >= view.shape.size() || view.shape[dim] == 1 || view.strides[dim] == 0) return Repetition{};
      return Repetition{view.shape[dim], std::abs(view.strides[dim]) * element_bytes(view.dtype)};
    };
    inner = along(0), outer = along(1);
    if (inner.step > outer.step) std::swap(inner, outer);
    piece.last = piece.first + element_bytes(view.dtype);
    if (inner.step == element_bytes(view.dtype)) piece.last += std::exchange(inner, {}).reach();
  }

  Interval piece_at(std::int64_t line, std::int64_t position) const {
    const std::int64_t offset = line * outer.step + position * inner.step;
    return {piece.first + offset, piece.last + offset};
  }

  bool meets(const Interval& target) const {
    const Interval lines = outer.meeting({piece.first, piece.last + inner.reach()}, target);
    for (std::int64_t line = lines.first; line < lines.last; ++line)
      if (const Interval met = inner.meeting(piece_at(line, 0), target); met.first < met.last) return true;
    return false;
  }

  Interval piece;
  Repetition inner, outer;
};

}  // namespace

void read_elements(const BufferView& view, std::int64_t first, std::int64_t count, std::byte* destination) {
  for_each_place(view, first, count, destination,
                 [](const std::byte* place, std::byte* item, std::size_t bytes) { std::memcpy(item, place, bytes); });
}

void write_elements(const BufferView& view, std::int64_t first, std::int64_t count, const std::byte* source) {
  for_each_place(view, first, count, source,
                 [](std::byte* place, const std::byte* item, std::size_t bytes) { std::memcpy(place, item, bytes); });
}

bool strided_overlap(const BufferView& a, const BufferView& b) {
  const Interval first = bounds_of(a);
  const Interval second = bounds_of(b);
  if (first.last <= second.first || second.last <= first.first) return false;
  // Two blocks of one matrix interleave.
  const Lattice pieces(a);
  const Lattice others(b);
  for (std::int64_t line = 0; line < pieces.outer.count; ++line)
    for (std::int64_t position = 0; position < pieces.inner.count; ++position)
      if (others.meets(pieces.piece_at(line, position))) return true;
  return false;
}

bool coincide(const BufferView& a, const BufferView& b) {
  if (a.data != b.data || a.size != b.size || element_bytes(a.dtype) != element_bytes(b.dtype)) return false;
  return (a.is_row_major && b.is_row_major) ||
         (std::ranges::equal(a.shape, b.shape) && std::ranges::equal(a.strides, b.strides));
}

bool repeats_elements(const BufferView& view) {
  if (view.is_row_major) return false;
  // The least steps that cancel are strides[1] / gcd rows against strides[0] / gcd columns.
  const std::int64_t common = std::gcd(view.strides[0], view.strides[1]);
  if (common == 0) return view.size > 1;
  return std::abs(view.strides[1]) / common < view.shape[0] && std::abs(view.strides[0]) / common < view.shape[1];
}

}  // namespace lamina::detail
