// Reductions and scans combine in an order that depends on shapes and strides alone, so they repeat bit for bit.
#include <bit>
#include <cmath>

#include "src/compiler/c/expressions.hpp"
#include "src/compiler/cuda/text.hpp"
#include "src/core/dtypes.hpp"
#include "src/core/fail.hpp"
#include "src/core/rounding.hpp"
#include "src/cuda/devices.hpp"
#include "src/cuda/elementwise.hpp"
#include "src/cuda/kernels.hpp"
#include "src/cuda/launch.hpp"
#include "src/cuda/shape.hpp"

namespace lamina::detail::gpu {
namespace {

using compiler::cuda_c::ReductionSplit;

constexpr std::string_view reduction_code =
#include "cuda/reduction.inc"
    ;

constexpr std::int64_t scan_chunk = 64;                // The elements of a line that one thread scans.
constexpr std::int64_t min_unchunked_lines = 1 << 16;  // So many keep the GPU busy with a thread for each.
constexpr std::int64_t max_counted_sort = 128;         // Up to this length, a sort compares every pair.

DType total_dtype(Combiner combiner, DType dtype) {
  return is_narrow_float(dtype) && combiner == Combiner::Sum ? float64 : dtype;
}

Argument combining(Combiner combiner, DType dtype) {
  if (combiner == Combiner::Norm)
    return Argument::compiled("[](double a, double b) { return a != a || b != b ? a + b : hypot(a, b); }");
  return Argument::compiled(
      compiler::cuda_c::lambda_of(compiler::function_of(combiner, dtype), total_dtype(combiner, dtype)));
}

Argument identity_of(Combiner combiner, DType dtype) {
  const BinaryFn function = combiner == Combiner::LogSumExp ? BinaryFn::Max : compiler::function_of(combiner, dtype);
  const DType total = combiner == Combiner::Norm ? float64 : total_dtype(combiner, dtype);
  return Argument::compiled(text("{}({})", compiler::c::type_name(total),
                                 compiler::c::literal(compiler::identity_bits(function, total), total)));
}

// x has the terms of each output together.
Tensor reduce_parts(Combiner combiner, const Tensor& x, const ReductionSplit& split) {
  Tensor out = empty({{split.outputs, split.parts}, x.dtype(), x.device()});
  launch(reduction_code, "reduce", split.grid(),
         {Argument::pointer(out),
          x,
          {"ReductionSplit", {split.outputs, split.terms, split.lanes, split.parts, int{split.lanes_are_adjacent}}},
          identity_of(combiner, x.dtype()),
          combining(combiner, x.dtype())});
  return split.parts == 1 ? out : reduce_parts(combiner, out, compiler::cuda_c::split_of_parts(split));
}

std::int64_t least_stride(const Tensor& x, const Axes& axes) {
  std::int64_t least = INT64_MAX;
  for (const std::int64_t axis : axes)
    if (x.shape()[axis] > 1 && dense(x).strides[axis] != 0) least = std::min(least, std::abs(dense(x).strides[axis]));
  return least;
}

Argument lines_along(const Shape& shape, std::int64_t axis, bool reverse) {
  IntList words{numel_of(erased(shape, axis)), shape[axis], int{reverse}};
  words.append(divisor_words(numel_of(sublist(shape, axis + 1))));
  return {"Lines", words};
}

// See Chain. One thread links the chunks of a line, so there are about as many as each has steps.
Tensor run_chain(const Tensor& factors, const Tensor& values, std::int64_t axis, bool reverse, bool is_product) {
  constexpr std::int64_t effect_words = 5;  // Of a ChunkEffect.
  Tensor out = empty(type_of(values));
  if (out.numel() == 0) return out;
  const std::int64_t length = values.shape()[axis];
  const std::int64_t count = values.numel() / length;
  const std::int64_t chunk =
      count >= min_unchunked_lines ? length : std::max(scan_chunk, static_cast<std::int64_t>(std::sqrt(length)));
  const std::int64_t chunks = ceil_div(length, chunk);
  const auto run = [&](std::string_view function, std::int64_t threads, std::vector<Argument> arguments) {
    arguments.insert(arguments.end(), {factors, values, lines_along(values.shape(), axis, reverse), chunk, is_product});
    launch(reduction_code, function, grid_for(threads), arguments);
  };
  const std::int64_t middle = std::max<std::int64_t>(chunks - 2, 0) * count;
  const Argument effects = Argument::pointer(empty({{middle, effect_words}, float64, out.device()}));
  const Argument ends = Argument::pointer(empty({{chunks - 1, count}, float64, out.device()}));
  run("sum_up_chunks", middle, {effects, middle});
  run("link_chunks", chunks > 1 ? count : 0, {ends, (chunks - 1) * count, effects});
  run("run_chunks", chunks * count, {Argument::pointer(out), chunks * count, ends});
  return out;
}

// The values, in the stable order of the lowest bits of their keys. Both are row-major.
Tensor sorted_by(const Tensor& keys, int bits, const Tensor& values) {
  const Tensor sorted_keys = empty(type_of(keys));
  Tensor sorted = empty(type_of(values));
  driver_of(keys.device())
      .sort_pairs(dense(keys).elements<std::uint64_t>(), dense(sorted_keys).elements<std::uint64_t>(),
                  dense(values).elements<std::int64_t>(), dense(sorted).elements<std::int64_t>(), keys.numel(), bits);
  return sorted;
}

// Along the last axis. All the rows are sorted as one, and then again by row, which keeps the GPU busy for any shape.
Tensor sorting_order(const Tensor& x, bool descending) {
  const std::int64_t count = x.numel();
  const std::int64_t length = x.shape().back();
  const std::int64_t flip = descending ? -1 : 0;
  Tensor out = empty({x.shape(), int64, x.device()});
  if (count == 0 || length <= max_counted_sort) {
    launch(reduction_code, "sort_by_counting", grid_for(count), {Argument::pointer(out), count, x, length, flip});
    return out;
  }
  launch(reduction_code, "make_sort_keys", grid_for(count), {Argument::pointer(out), count, x, flip});
  Tensor order = sorted_by(out, 64, iota({count}, 0, x.device()));
  if (count > length) {
    const Tensor lengths = constant_like(order, length);
    const auto row_bits = static_cast<int>(std::bit_width<std::uint64_t>(count / length - 1));
    order = sorted_by(kernel(Binary{BinaryFn::Div}, order, lengths), row_bits, order);
    order = kernel(Binary{BinaryFn::Fmod}, order, lengths);
  }
  return reshaped(order, x.shape());
}

}  // namespace

Tensor kernel(const Reduce& op, const Tensor& x) {
  const Axes kept = other_axes(op.axes, x.ndim());
  const Shape shape = picked(x.shape(), kept);
  const ReductionSplit split = compiler::cuda_c::split_reduction(numel_of(shape), numel_of(picked(x.shape(), op.axes)),
                                                                 least_stride(x, op.axes) <= least_stride(x, kept));
  return reshaped(reduce_parts(op.combiner, view_of(Permute{joined(kept, op.axes)}, x), split), shape);
}

// The lowest position of the extreme. If there is a NaN, the extreme is NaN.
Tensor kernel(const ArgReduce& op, const Tensor& x) {
  const Tensor extreme = reshaped(kernel(Reduce{op.combiner, {op.axis}}, x), replaced(x.shape(), op.axis, 1));
  Tensor is_extreme = kernel(Compare{Comparison::Eq}, x, view_of(Broadcast{x.shape()}, extreme));
  if (is_floating(x.dtype()))
    is_extreme = kernel(Binary{BinaryFn::Or}, is_extreme, kernel(Compare{Comparison::Ne}, x, x));
  const Tensor positions = iota(x.shape(), op.axis, x.device());
  return kernel(Reduce{Combiner::Min, {op.axis}},
                kernel(Select{}, is_extreme, positions, constant_like(positions, INT64_MAX)));
}

// A thread scans each chunk of a line, from the scan of the chunks' totals.
Tensor kernel(const Cumulative& op, const Tensor& x) {
  if (x.numel() == 0) return x;
  if (op.combiner == Combiner::Prod && is_floating(x.dtype())) return run_chain(x, x, op.axis, op.reverse, true);
  const std::int64_t length = x.shape()[op.axis];
  const std::int64_t count = x.numel() / length;
  const std::int64_t chunk = count >= min_unchunked_lines ? length : scan_chunk;
  const std::int64_t chunks = ceil_div(length, chunk);
  const Argument lines = lines_along(x.shape(), op.axis, op.reverse);
  const Argument combine = combining(op.combiner, x.dtype());

  const Tensor totals = empty({{chunks - 1, count}, x.dtype(), x.device()});
  launch(reduction_code, "total_chunks", grid_for(totals.numel()),
         {Argument::pointer(totals), totals.numel(), x, lines, chunk, combine});
  const Tensor before = kernel(Cumulative{op.combiner, 0, false}, totals);
  Tensor out = empty(type_of(x));
  launch(reduction_code, "scan_chunks", grid_for(chunks * count),
         {Argument::pointer(out), chunks * count, x, lines, chunk, before, combine});
  return out;
}

Tensor kernel(const Recurrence& op, const Tensor& a, const Tensor& b) {
  return run_chain(a, b, op.axis, op.reverse, false);
}

Tensor kernel(const ArgSort& op, const Tensor& x) {
  const Axes last = joined(other_axes({op.axis}, x.ndim()), Axes{op.axis});
  const Tensor order = sorting_order(view_of(Permute{last}, x), op.descending);
  return slice_of(view_of(Permute{inverse_permutation(last)}, order), op.axis, op.first, op.count);
}

Tensor kernel(const SearchSorted& op, const Tensor& sorted, const Tensor& values) {
  Tensor out = empty({values.shape(), int64, values.device()});
  launch(reduction_code, "search_sorted", grid_for(out.numel()),
         {Argument::pointer(out), out.numel(), sorted, values, sorted.shape().back(), values.shape().back(), op.right});
  return out;
}

}  // namespace lamina::detail::gpu
