#include "src/cpu/simd/reduction.hpp"

#include <cmath>
#include <limits>

#include "src/compiler/ir/program.hpp"
#include "src/core/bits.hpp"
#include "src/core/dense.hpp"
#include "src/core/rounding.hpp"
#include "src/cpu/kernels.hpp"
#include "src/cpu/repeats.hpp"
#include "src/cpu/shape.hpp"
#include "src/cpu/strided_loop.hpp"

namespace lamina::detail::host {
namespace {

// A long axis is folded in chunks, and then their results are. Rounding errors so grow with the logarithm of its
// length, and threads can share it without changing the result.
std::int64_t chunk_length(std::int64_t stride) { return stride == 1 ? 4096 : 256; }

Scalar identity_of(Combiner combiner, DType dtype) {
  return value_of(compiler::identity_bits(compiler::function_of(combiner, dtype), dtype), dtype);
}

// A fold loops fastest over `inner`, so that should not be the axis of size 1.
FoldLayout fold_layout(FoldAxis outer, FoldAxis inner, FoldAxis folded) {
  return inner.size == 1 ? FoldLayout{inner, outer, folded} : FoldLayout{outer, inner, folded};
}

// Strides without gaps that order the axes in memory as `strides` does, and repeat what it repeats.
Strides packed_like(const Shape& shape, const Strides& strides) {
  Axes order = axis_range(0, rank_of(shape));
  std::ranges::sort(order, {}, [&](std::int64_t axis) { return std::pair(std::abs(strides[axis]), -axis); });
  Strides packed(shape.size(), 0);
  std::int64_t step = 1;
  for (const std::int64_t axis : order)
    if (strides[axis] != 0) packed[axis] = std::exchange(step, step * shape[axis]);
  return packed;
}

// The results of a fold in the order of their memory, with each repeated one just once: runs of a loop over the input,
// times a short innermost axis that the fold itself walks.
struct Results {
  StridedLoop<1> loop;
  FoldAxis inner;
};

Results distinct_results(Shape shape, const Strides& strides, const Strides& packed) {
  constexpr std::int64_t short_axis = 64;
  for (std::size_t axis = 0; axis < shape.size(); ++axis)
    if (strides[axis] == 0) shape[axis] = 1;
  const StridedLoop<2> merged(shape, {&packed, &strides}, StridedLoop<2>::Order::ByFirstOperand);

  FoldAxis inner;
  Shape sizes;
  Strides steps;
  for (const auto& axis : merged.axes()) {
    if (&axis == merged.axes().begin() && axis.size < short_axis) {
      inner = {axis.size, axis.strides[1]};
    } else {
      sizes.insert(sizes.begin(), axis.size);
      steps.insert(steps.begin(), axis.strides[1]);
    }
  }
  return {StridedLoop<1>(sizes, {&steps}), inner};
}

Tensor fold_last_axis(Fold fold, const Tensor& x) {
  const Dense& in = dense(x);
  const Shape shape = erased(x.shape(), x.ndim() - 1);
  const Strides strides = erased(in.strides, x.ndim() - 1);
  const FoldAxis folded{x.shape().back(), in.strides.back()};
  const std::int64_t length = std::min(folded.size, chunk_length(folded.stride));
  const std::int64_t chunks = ceil_div(folded.size, length);

  const Strides packed = packed_like(shape, strides);
  const Results results = distinct_results(shape, strides, packed);
  const std::int64_t count = results.loop.numel();
  const Tensor out = chunks == 1 ? Dense::empty_strided(shape, x.dtype(), packed)
                                 : Dense::empty_strided(joined(shape, Shape{chunks}), x.dtype(),
                                                        joined(packed, Strides{count * results.inner.size}));

  const std::int64_t bytes = element_bytes(x.dtype());
  parallel_for(chunks * count, std::max<std::int64_t>(length * results.inner.size / 4, 1),
               [&](std::int64_t first, std::int64_t last) {
                 std::byte* to = dense(out).data + first * results.inner.size * bytes;
                 for (std::int64_t chunk = first / count; chunk * count < last; ++chunk) {
                   const std::byte* from = in.data + chunk * length * folded.stride * bytes;
                   const FoldAxis part{std::min(length, folded.size - chunk * length), folded.stride};
                   const auto fold_run = [&](const StridedLoop<1>::Offsets& at, std::int64_t run) {
                     fold(from + at[0] * bytes, fold_layout({run, results.loop.steps()[0]}, results.inner, part), to);
                     to += run * results.inner.size * bytes;
                   };
                   results.loop.for_each_run(std::max<std::int64_t>(first - chunk * count, 0),
                                             std::min(last - chunk * count, count), fold_run);
                 }
               });
  return chunks == 1 ? out : fold_last_axis(fold, out);
}

Tensor reduce_strided(const Reduce& op, const Tensor& x) {
  const Axes kept = other_axes(op.axes, x.ndim());
  Shape shape = picked(x.shape(), kept);
  if (dense(x).numel == 0) return Dense::splat(shape, x.dtype(), identity_of(op.combiner, x.dtype()));

  // The reduced axes go last, merged where they can be, and the innermost in memory is folded first.
  Strides strides = picked(dense(x).strides, kept);
  const Strides reduced_strides = picked(dense(x).strides, op.axes);
  const StridedLoop<1> reduced(picked(x.shape(), op.axes), {&reduced_strides}, StridedLoop<1>::Order::ByFirstOperand);
  const bool visits_repeats = op.combiner == Combiner::Prod || op.combiner == Combiner::Norm;
  std::int64_t repeats = 1;
  for (const auto& axis : reduced.axes()) {
    if (axis.strides[0] == 0 && !visits_repeats) {
      repeats *= axis.size;
    } else {
      shape.insert(shape.begin() + rank_of(kept), axis.size);
      strides.insert(strides.begin() + rank_of(kept), axis.strides[0]);
    }
  }

  Tensor result = Dense::view(x, shape, strides);
  while (result.ndim() > rank_of(kept)) result = fold_last_axis(best_fold(op.combiner, x.dtype()), result);
  return op.combiner == Combiner::Sum && repeats != 1 ? sum_of_copies(result, repeats) : result;
}

// log(sum(exp(x - shift))) + shift, where the shift is the finite number nearest to the maximum.
Tensor log_sum_exp(const Axes& axes, const Tensor& x) {
  Tensor peak = kernel(Reduce{Combiner::Max, axes}, x);
  if (dense(x).numel == 0) return peak;
  const Tensor shift = row_major_copy(peak);
  with_floating_type(x.dtype(), [&]<class T>() {
    for (T& value : std::span(dense(shift).elements<T>(), dense(shift).numel))
      value = std::clamp(value, std::numeric_limits<T>::lowest(), std::numeric_limits<T>::max());
  });
  Strides strides = dense(shift).strides;
  for (const std::int64_t axis : axes) strides.insert(strides.begin() + axis, 0);
  const Tensor terms =
      kernel(Unary{UnaryFn::Exp}, kernel(Binary{BinaryFn::Sub}, x, Dense::view(shift, x.shape(), strides)));
  return kernel(Binary{BinaryFn::Add}, kernel(Unary{UnaryFn::Log}, kernel(Reduce{Combiner::Sum, axes}, terms)), shift);
}

}  // namespace

Fold best_fold(Combiner combiner, DType dtype) {
  static const auto choose = for_best_isa([]<Isa isa>() { return &fold_for<isa>; });
  return choose(combiner, dtype);
}

Tensor kernel(const Reduce& op, const Tensor& x) {
  if (op.combiner == Combiner::LogSumExp) return log_sum_exp(op.axes, x);
  const Dense& in = dense(x);
  const bool are_adjacent = !op.axes.empty() && op.axes.back() - op.axes.front() + 1 == rank_of(op.axes);
  if (!in.is_row_major || !are_adjacent || in.numel == 0 || in.numel >= parallel_threshold)
    return reduce_strided(op, x);

  // A small row-major tensor is [outer, folded, inner], and takes one call.
  Shape shape;
  std::int64_t outer = 1;
  std::int64_t folded = 1;
  std::int64_t inner = 1;
  for (std::int64_t axis = 0; axis < x.ndim(); ++axis) {
    const std::int64_t size = x.shape()[axis];
    if (axis >= op.axes.front() && axis <= op.axes.back()) {
      folded *= size;
    } else {
      (axis < op.axes.front() ? outer : inner) *= size;
      shape.push_back(size);
    }
  }
  if (folded > chunk_length(inner)) return reduce_strided(op, x);
  Tensor out = Dense::empty(shape, x.dtype());
  const FoldLayout layout = fold_layout({outer, folded * inner}, {inner, 1}, {folded, inner});
  best_fold(op.combiner, x.dtype())(in.data, layout, dense(out).data);
  return out;
}

}  // namespace lamina::detail::host
