#include "src/cpu/shape.hpp"

#include <cstring>

#include "src/core/dense.hpp"
#include "src/core/dtypes.hpp"
#include "src/core/rounding.hpp"
#include "src/cpu/strided_loop.hpp"
#include "src/primitives/views.hpp"

namespace lamina::detail::host {
namespace {

// Part of a tensor that is being written.
struct Window {
  std::byte* data;
  Strides strides;
};

Window window_of(const Dense& whole, const Region& region) {
  Window window{whole.data, {}};
  for (std::size_t axis = 0; axis < region.size(); ++axis) {
    const Span& span = region[axis];
    if (span.size > 0) window.data += span.start * whole.strides[axis] * std::int64_t(size_of(whole.type.dtype));
    if (!span.drops_axis) window.strides.push_back(span.size > 1 ? span.step * whole.strides[axis] : 0);
  }
  return window;
}

using Assign = decltype([](auto& to, auto from) { to = from; });
using Accumulate = decltype([](auto& to, auto from) { to = wrapping_sum(to, from); });

// For a long run memcpy uses a string instruction, which on AMD's processors is several times slower if the two ends
// lie differently in their cache lines. Short pieces use vectors.
void copy_bytes(void* to, const void* from, std::size_t bytes) {
  const bool lie_alike = (reinterpret_cast<std::uintptr_t>(to) - reinterpret_cast<std::uintptr_t>(from)) % 32 == 0;
  const std::size_t piece = lie_alike ? bytes : 2048;
  for (std::size_t done = 0; done < bytes; done += piece)
    std::memcpy(static_cast<std::byte*>(to) + done, static_cast<const std::byte*>(from) + done,
                std::min(piece, bytes - done));
}

template <class Write, class T>
void write_run(T* __restrict to, std::int64_t to_step, const T* __restrict from, std::int64_t from_step,
               std::int64_t count) {
  if (to_step == 1 && from_step == 1) {
    if (std::same_as<Write, Assign> && count > 8) return copy_bytes(to, from, count * sizeof(T));
#pragma omp simd
    for (std::int64_t i = 0; i < count; ++i) Write()(to[i], from[i]);
  } else if (to_step == 1 && from_step == 0) {
#pragma omp simd
    for (std::int64_t i = 0; i < count; ++i) Write()(to[i], *from);
  } else {
    for (std::int64_t i = 0; i < count; ++i) Write()(to[i * to_step], from[i * from_step]);
  }
}

// Writes the two innermost axes of a loop as tiles, so that a transposed source is read a cache line at a time and a
// short inner axis is not the one that is looped over.
template <class Write, class T>
void write_planes(T* to, const T* from, const StridedLoop<2>& loop) {
  using Axis = StridedLoop<2>::Axis;
  auto axes = loop.axes();
  const auto source_step = [](const Axis& axis) {
    return axis.strides[1] == 0 ? INT64_MAX : std::abs(axis.strides[1]);
  };
  const bool transposes = std::abs(axes[0].strides[1]) > 1;
  if (transposes) std::swap(axes[1], *std::ranges::min_element(axes.begin() + 1, axes.end(), {}, source_step));
  if (axes[0].size < 8 && axes[1].size > axes[0].size) std::swap(axes[0], axes[1]);
  const Axis inner = axes[0];
  const Axis outer = axes[1];
  const std::int64_t tile_rows = 32;
  const std::int64_t tile_width = inner.strides[0] == 1 && !transposes ? inner.size : 64;

  // The other axes, and then one over the tiles of a plane.
  Shape shape;
  Strides to_strides;
  Strides from_strides;
  for (std::size_t axis = axes.size(); axis-- > 2;) {
    shape.push_back(axes[axis].size);
    to_strides.push_back(axes[axis].strides[0]);
    from_strides.push_back(axes[axis].strides[1]);
  }
  const std::int64_t tiles_across = ceil_div(inner.size, tile_width);
  const std::int64_t tiles = tiles_across * ceil_div(outer.size, tile_rows);
  const Strides tile_number = inserted(Strides(shape.size(), 0), rank_of(shape), 1);
  shape.push_back(tiles);
  to_strides.push_back(0);
  from_strides.push_back(0);

  const StridedLoop<3> tile_loop(shape, {&to_strides, &from_strides, &tile_number});
  const auto& steps = tile_loop.steps();
  tile_loop.parallel_for_each_run(inner.size * outer.size / tiles, [&](auto at, std::int64_t count) {
    for (; count-- > 0; at = {at[0] + steps[0], at[1] + steps[1], at[2] + steps[2]}) {
      const std::int64_t column = at[2] % tiles_across * tile_width;
      const std::int64_t first_row = at[2] / tiles_across * tile_rows;
      for (std::int64_t row = first_row; row < std::min(outer.size, first_row + tile_rows); ++row)
        write_run<Write>(to + at[0] + row * outer.strides[0] + column * inner.strides[0], inner.strides[0],
                         from + at[1] + row * outer.strides[1] + column * inner.strides[1], inner.strides[1],
                         std::min(tile_width, inner.size - column));
    }
  });
}

template <class Write>
void write(const Window& window, const Dense& source) {
  if (source.numel == 0) return;
  with_element_type(source.type.dtype, [&]<class T>() {
    T* to = reinterpret_cast<T*>(window.data);
    const T* from = source.elements<T>();
    if (source.strides.empty()) return Write()(*to, *from);
    if (source.strides.size() == 1 && source.numel < parallel_threshold)
      return write_run<Write>(to, window.strides[0], from, source.strides[0], source.numel);

    const StridedLoop<2> loop(source.type.shape, {&window.strides, &source.strides},
                              StridedLoop<2>::Order::ByFirstOperand);
    const bool has_good_runs = std::abs(loop.steps()[1]) <= 1 && loop.axes()[0].size >= 64;
    if (loop.axes().size() > 1 && source.numel > 256 && !has_good_runs) return write_planes<Write>(to, from, loop);
    loop.parallel_for_each_run(1, [&](const auto& at, std::int64_t count) {
      write_run<Write>(to + at[0], loop.steps()[0], from + at[1], loop.steps()[1], count);
    });
  });
}

}  // namespace

void copy_into(const Tensor& destination, const Tensor& source) {
  write<Assign>({dense(destination).data, dense(destination).strides}, dense(source));
}

Tensor row_major_copy(const Tensor& x) {
  Tensor copy = Dense::empty(type_of(x));
  copy_into(copy, x);
  return copy;
}

Tensor row_major(const Tensor& x) { return dense(x).is_row_major ? x : row_major_copy(x); }

Tensor kernel(const Reshape& op, const Tensor& x) {
  Tensor view = view_of(op, x);
  if (!view.defined()) view = view_of(op, row_major_copy(x));
  return view;
}

Tensor kernel(const Permute& op, const Tensor& x) { return view_of(op, x); }
Tensor kernel(const Broadcast& op, const Tensor& x) { return view_of(op, x); }
Tensor kernel(const SliceAxis& op, const Tensor& x) { return view_of(op, x); }

Tensor kernel(const Assemble& op, const Inputs& parts) {
  const DType dtype = parts[0].dtype();
  Tensor result = Dense::empty(op.shape, dtype);
  const Dense& out = dense(result);
  const std::int64_t size = element_bytes(dtype);
  parallel_for(out.numel, 1, [&](std::int64_t first, std::int64_t last) {
    std::memset(out.data + first * size, 0, (last - first) * size);
  });
  // -0 is the identity of addition, and 0 is not.
  if (is_floating(dtype))
    for (std::size_t i = 1; i < parts.size(); ++i)
      write<Assign>(window_of(out, op.regions[i]), dense(Dense::splat(parts[i].shape(), dtype, -0.0)));
  write<Assign>(window_of(out, op.regions[0]), dense(parts[0]));
  for (std::size_t i = 1; i < parts.size(); ++i) write<Accumulate>(window_of(out, op.regions[i]), dense(parts[i]));
  return result;
}

Tensor kernel(const Concat& op, const Inputs& parts) {
  Shape shape = replaced(parts[0].shape(), op.axis, 0);
  for (const Tensor& part : parts) shape[op.axis] += part.shape()[op.axis];
  Tensor result = Dense::empty(shape, parts[0].dtype());
  Window window{dense(result).data, dense(result).strides};
  for (const Tensor& part : parts) {
    write<Assign>(window, dense(part));
    window.data += part.shape()[op.axis] * window.strides[op.axis] * std::int64_t(size_of(part.dtype()));
  }
  return result;
}

}  // namespace lamina::detail::host
