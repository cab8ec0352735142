#include "src/runtime/native_product.hpp"

#include <algorithm>

#include "src/core/dtypes.hpp"

namespace lamina::detail {
namespace {

enum Side : std::uint8_t { Rows, Columns, Depth, Batch };

Side side_of(const std::array<std::int64_t, 3>& strides) {
  if (strides[2] == 0) return Depth;
  if (strides[1] == 0) return Rows;
  return strides[0] == 0 ? Columns : Batch;
}

}  // namespace

NativeProduct::NativeProduct(const compiler::Program& program, const compiler::Product& product,
                             const compiler::Tiles* tiles)
    : dtype_(program.buffers[product.c.buffer].dtype),
      accumulates_(product.accumulates),
      multiply_(host::gemm_function(dtype_)),
      scratch_offset_(program.local_bytes) {
  const std::array offsets{program.locate(product.a).offset, program.locate(product.b).offset,
                           program.locate(product.c).offset};
  Axes order = product.axes;
  std::ranges::sort(order, {}, [&](compiler::Axis axis) {
    return std::pair(offsets[2].factor_of(axis), std::abs(offsets[0].factor_of(axis)));
  });
  std::array<std::int64_t, 4> sizes{1, 1, 1, 1};
  for (const compiler::Axis axis : order) {
    if (tiles != nullptr && axis == tiles->axis) tiled_ = axes_.size();
    const Range& range = axes_.emplace_back(Range{
        program.extents[axis], {offsets[0].factor_of(axis), offsets[1].factor_of(axis), offsets[2].factor_of(axis)}});
    sizes[side_of(range.strides)] *= range.extent;
  }
  scratch_bytes_ = host::gemm_scratch_bytes(sizes[Rows], sizes[Columns], sizes[Depth], dtype_);
}

// Each side of the kernel takes its longest range, and the others are loops around it.
void NativeProduct::run(const void* a, const void* b, void* c, std::int64_t tile_size, std::byte* local) const {
  Ranges ranges;
  for (std::size_t i = 0; i < axes_.size(); ++i) {
    const Range axis{i == tiled_ ? tile_size : axes_[i].extent, axes_[i].strides};
    const auto is_continued = [&](const Range& inner) {
      return std::ranges::equal(inner.strides, axis.strides, {},
                                [&](std::int64_t stride) { return stride * inner.extent; });
    };
    if (Range* inner = std::ranges::find_if(ranges, is_continued); inner != ranges.end()) inner->extent *= axis.extent;
    else ranges.push_back(axis);
  }
  std::array<Range, 4> sides;
  Ranges loops;
  for (Range range : ranges) {
    if (Range& side = sides[side_of(range.strides)]; range.extent > side.extent) std::swap(range, side);
    if (range.extent > 1) loops.push_back(range);
  }
  const auto matrix = [&](std::size_t operand, Side row, Side column) {
    return host::MatrixStrides{sides[row].strides[operand], sides[column].strides[operand],
                               sides[Batch].strides[operand]};
  };
  const host::Gemm gemm{
      sides[Rows].extent,        sides[Columns].extent,    sides[Depth].extent, matrix(0, Rows, Depth),
      matrix(1, Depth, Columns), matrix(2, Rows, Columns), sides[Batch].extent, accumulates_};
  run_loops(gemm, {loops.data(), loops.size()},
            {static_cast<const std::byte*>(a), static_cast<const std::byte*>(b), static_cast<std::byte*>(c)},
            local + scratch_offset_);
}

void NativeProduct::run_loops(host::Gemm gemm, std::span<const Range> loops, std::array<const std::byte*, 3> at,
                              std::byte* scratch) const {
  if (loops.empty()) return multiply_(gemm, at[0], at[1], const_cast<std::byte*>(at[2]), scratch);
  const Range& loop = loops.back();
  for (std::int64_t i = 0; i < loop.extent; ++i) {
    run_loops(gemm, loops.first(loops.size() - 1), at, scratch);
    gemm.accumulate |= side_of(loop.strides) == Depth;
    for (std::size_t k = 0; k < at.size(); ++k) at[k] += loop.strides[k] * element_bytes(dtype_);
  }
}

}  // namespace lamina::detail
