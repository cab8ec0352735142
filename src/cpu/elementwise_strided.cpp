#include "src/cpu/elementwise_strided.hpp"

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "src/core/rounding.hpp"
#include "src/cpu/strided_loop.hpp"

namespace lamina::detail::host {
namespace {

// A shorter run is not worth a call of its own.
constexpr std::int64_t min_run = 16;
constexpr std::int64_t max_tile = 256;

template <std::size_t N>
using Operands = std::array<const Dense*, N>;

// Positive if `axis` lies outside `other` in the first operand that moves along both, and 0 if none does.
template <std::size_t N>
std::int64_t compare_axes(const Operands<N>& operands, std::int64_t axis, std::int64_t other) {
  for (const Dense* x : operands) {
    const std::int64_t excess = std::abs(x->strides[axis]) - std::abs(x->strides[other]);
    if (x->strides[axis] != 0 && x->strides[other] != 0 && excess != 0) return excess;
  }
  return 0;
}

// The axes along which some operand moves, innermost in memory first.
template <std::size_t N>
Axes moving_axes(const Operands<N>& operands) {
  const Shape& shape = operands[0]->type.shape;
  Axes axes;
  for (std::int64_t axis = rank_of(shape); axis-- > 0;) {
    if (shape[axis] == 1 || std::ranges::all_of(operands, [&](const Dense* x) { return x->strides[axis] == 0; }))
      continue;
    std::size_t place = axes.size();
    for (std::size_t i = place; i-- > 0;) {
      const std::int64_t order = compare_axes(operands, axis, axes[i]);
      if (order > 0) break;
      if (order < 0) place = i;
    }
    axes.insert(axes.begin() + place, axis);
  }
  return axes;
}

template <std::size_t size>
void gather(std::byte* __restrict to, const std::byte* from, const std::int64_t* offsets, std::int64_t count) {
  constexpr auto step = static_cast<std::int64_t>(size);
#pragma GCC unroll 4
  for (std::int64_t i = 0; i < count; ++i) std::memcpy(to + i * step, from + offsets[i] * step, size);
}

// One operand's part of a tile: consecutive results that span the innermost axes. Every tile has the same pattern of
// offsets, or a prefix of it.
class TileReader {
 public:
  // Adds the tile's next axis, from the inside out.
  void add_axis(std::int64_t size, std::int64_t stride) {
    is_adjacent_ = is_adjacent_ && (size == 1 || stride == count_);
    is_repeated_ = is_repeated_ && (size == 1 || stride == 0);
    axes_.push_back({size, stride});
    count_ *= size;
  }

  bool is_repeated() const { return is_repeated_ && !is_adjacent_; }

  // The tile that starts at `offset`, as the kernel takes it.
  const void* read(const Dense& x, std::int64_t offset, std::int64_t count) {
    const std::byte* from = element_at(x, offset);
    if (is_adjacent_ || is_repeated_) return from;
    if (buffered_from_ == nullptr) list_offsets();
    if (from != buffered_from_ || count > buffered_count_) {
      with_element_type(x.type.dtype, [&]<class T>() { gather<sizeof(T)>(buffer_, from, offsets_, count); });
      buffered_from_ = from;
      buffered_count_ = count;
    }
    return buffer_;
  }

 private:
  void list_offsets() {
    offsets_[0] = 0;
    std::int64_t listed = 1;
    for (const auto& [size, stride] : axes_) {
      for (std::int64_t j = 0; j < listed; ++j)
        for (std::int64_t i = 1; i < size; ++i) offsets_[i * listed + j] = offsets_[j] + i * stride;
      listed *= size;
    }
  }

  SmallVector<StridedAxis, 4> axes_;
  std::int64_t count_ = 1;
  bool is_adjacent_ = true;
  bool is_repeated_ = true;
  const std::byte* buffered_from_ = nullptr;
  std::int64_t buffered_count_ = 0;
  std::int64_t offsets_[max_tile];
  alignas(64) std::byte buffer_[max_tile * sizeof(double)];
};

// The loops below have the result as operand 0.

template <std::size_t N>
void map_runs(const ElementKernel& kernel, const Dense& out, const Operands<N>& operands,
              const StridedLoop<N + 1>& loop) {
  unsigned repeated = 0;
  for (std::size_t k = 0; k < N; ++k) repeated |= static_cast<unsigned>(loop.steps()[k + 1] == 0) << k;
  loop.parallel_for_each_run(kernel.cost, [&](const auto& offsets, std::int64_t count) {
    std::array<const void*, N> in;
    for (std::size_t k = 0; k < N; ++k) in[k] = element_at(*operands[k], offsets[k + 1]);
    call(kernel.loop, element_at(out, offsets[0]), in, count, repeated);
  });
}

// A tile is some rows, and a row is all of the first `row_axes` axes.
template <std::size_t N>
void map_tiles(const ElementKernel& kernel, const Dense& out, const Operands<N>& operands,
               const StridedLoop<N + 1>& loop) {
  const auto& axes = loop.axes();
  std::size_t row_axes = 0;
  std::int64_t row_size = 1;
  while (row_axes + 1 < axes.size() && row_size * axes[row_axes].size <= max_tile) row_size *= axes[row_axes++].size;
  const std::int64_t row_count = axes[row_axes].size;
  const std::int64_t tile_rows = std::min(row_count, max_tile / row_size);
  const std::int64_t tiles_per_run = ceil_div(row_count, tile_rows);
  std::int64_t tile_count = tiles_per_run;
  for (std::size_t axis = row_axes + 1; axis < axes.size(); ++axis) tile_count *= axes[axis].size;

  const auto run_tiles = [&](std::int64_t first, std::int64_t last) {
    TileReader readers[N];
    unsigned repeated = 0;
    for (std::size_t k = 0; k < N; ++k) {
      for (std::size_t axis = 0; axis <= row_axes; ++axis)
        readers[k].add_axis(axis < row_axes ? axes[axis].size : tile_rows, axes[axis].strides[k + 1]);
      repeated |= static_cast<unsigned>(readers[k].is_repeated()) << k;
    }
    for (std::int64_t tile = first; tile < last; ++tile) {
      const std::int64_t row = tile % tiles_per_run * tile_rows;
      std::array<std::int64_t, N + 1> offsets;
      for (std::size_t k = 0; k <= N; ++k) offsets[k] = row * axes[row_axes].strides[k];
      std::int64_t rest = tile / tiles_per_run;
      for (std::size_t axis = row_axes + 1; rest > 0; rest /= axes[axis++].size)
        for (std::size_t k = 0; k <= N; ++k) offsets[k] += rest % axes[axis].size * axes[axis].strides[k];

      const std::int64_t count = std::min(tile_rows, row_count - row) * row_size;
      std::array<const void*, N> in;
      for (std::size_t k = 0; k < N; ++k) in[k] = readers[k].read(*operands[k], offsets[k + 1], count);
      call(kernel.loop, element_at(out, offsets[0]), in, count, repeated);
    }
  };
  parallel_for(tile_count, (kernel.cost + 1) * tile_rows * row_size, run_tiles);
}

}  // namespace

template <std::size_t N>
Tensor map_strided(const ElementKernel& kernel, DType result_dtype, const std::array<const Dense*, N>& operands) {
  const Shape& shape = operands[0]->type.shape;
  Shape computed(shape.size(), 1);
  Strides strides(shape.size(), 0);
  std::int64_t stored = 1;
  for (const std::int64_t axis : moving_axes(operands)) {
    computed[axis] = shape[axis];
    strides[axis] = stored;
    stored *= shape[axis];
  }
  Tensor result = Dense::empty_strided(shape, result_dtype, strides);

  std::array<const Strides*, N + 1> all_strides{&strides};
  for (std::size_t k = 0; k < N; ++k) all_strides[k + 1] = &operands[k]->strides;
  const StridedLoop<N + 1> loop(computed, all_strides, StridedLoop<N + 1>::Order::ByFirstOperand);
  const bool has_runs = std::ranges::all_of(loop.steps(), [](std::int64_t step) { return step == 0 || step == 1; });
  const std::int64_t run = loop.axes()[0].size;
  if (has_runs && (run >= min_run || stored <= 4 * run)) map_runs(kernel, dense(result), operands, loop);
  else map_tiles(kernel, dense(result), operands, loop);
  return result;
}

template Tensor map_strided(const ElementKernel&, DType, const Operands<1>&);
template Tensor map_strided(const ElementKernel&, DType, const Operands<2>&);
template Tensor map_strided(const ElementKernel&, DType, const Operands<3>&);

}  // namespace lamina::detail::host
