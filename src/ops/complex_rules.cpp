// Each primitive on complex operands, as primitives on their parts.
#include "lamina/ops/elementwise.hpp"
#include "src/core/lists.hpp"
#include "src/ops/complex.hpp"
#include "src/ops/complex_linalg.hpp"
#include "src/ops/reduction.hpp"
#include "src/ops/validation.hpp"

namespace lamina::detail {
namespace {

// A map that is linear with real coefficients.
Tensor on_each_part(const Primitive& primitive, const Inputs& inputs) {
  const auto on = [&](Tensor ComplexParts::* part) {
    const auto part_of = [&](const Tensor& x) { return is_complex(x.dtype()) ? split_complex(x).*part : x; };
    return bind_all(primitive, list_of<TensorList>(inputs, part_of))[0];
  };
  Tensor re = on(&ComplexParts::re);
  return complex_of(std::move(re), on(&ComplexParts::im));
}

Tensor bilinear_product(const Primitive& primitive, const Tensor& a, const Tensor& b) {
  const auto times = [&](const Tensor& x, const Tensor& y) { return bind_all(primitive, Inputs::of(x, y))[0]; };
  const ComplexParts p = split_complex(a);
  const ComplexParts q = split_complex(b);
  Tensor re = times(p.re, q.re) - times(p.im, q.im);
  return complex_of(std::move(re), times(p.re, q.im) + times(p.im, q.re));
}

Tensor compared(Comparison fn, const Tensor& a, const Tensor& b) {
  if (fn != Comparison::Eq && fn != Comparison::Ne) return {};
  const ComplexParts p = split_complex(a);
  const ComplexParts q = split_complex(b);
  return fn == Comparison::Eq ? (p.re == q.re) & (p.im == q.im) : (p.re != q.re) | (p.im != q.im);
}

// In a tree, by halves.
Tensor product_over(const Tensor& z, const Axes& axes) {
  const Axes kept = other_axes(axes, z.ndim());
  const std::int64_t axis = rank_of(kept);
  const Shape shape = picked(z.shape(), kept);
  std::int64_t count = reduced_count(z.shape(), axes);
  if (count == 0) return filled(with_shape(type_of(z), shape), 1);
  Tensor rest = reshape_to(permute_axes(z, joined(kept, axes)), joined(shape, Shape{count}));
  for (; count > 1; count -= count / 2) {
    const Tensor pairs = slice_axis(rest, axis, {0, count / 2}) * slice_axis(rest, axis, {count / 2, count / 2});
    rest = count % 2 == 0 ? pairs : concat(TensorList{pairs, slice_axis(rest, axis, {count - 1, 1})}, axis);
  }
  return reshape_to(rest, shape);
}

// The scan of Hillis and Steele.
Tensor running_product(Tensor z, std::int64_t axis) {
  const std::int64_t n = z.shape()[axis];
  for (std::int64_t reach = 1; reach < n; reach *= 2) {
    const Tensor later = slice_axis(z, axis, {0, n - reach}) * slice_axis(z, axis, {reach, n - reach});
    z = concat(TensorList{slice_axis(z, axis, {0, reach}), later}, axis);
  }
  return z;
}

Tensor reduced(const Reduce& op, const Tensor& z) {
  switch (op.combiner) {
    case Combiner::Sum: return on_each_part(op, Inputs::of(z));
    case Combiner::Prod: return product_over(z, op.axes);
    case Combiner::Norm: return bind(Reduce{Combiner::Norm, joined(op.axes, Axes{z.ndim()})}, interleaved(z));
    case Combiner::LogSumExp: {
      const Tensor peak = reduce(Combiner::Max, as_constant(real_part(z)), op.axes);
      const Tensor shift = where(isfinite(peak), peak, 0);
      return log(reduce(Combiner::Sum, exp(z - unreduce(shift, z.shape(), op.axes)), op.axes)) + shift;
    }
    default: return {};
  }
}

Tensor converted(const Convert& op, const Tensor& z) {
  if (op.device) return on_each_part(Convert{real_dtype(op.dtype), op.device}, Inputs::of(z));
  if (op.dtype != boolean) refuse_to_drop_imaginary_part(op.dtype);
  return z != 0;
}

// Undefined if there is no rule.
Tensor one_result(const Primitive& primitive, const Inputs& inputs) {
  const Tensor& z = inputs[0];
  if (is_one_of<Select, StopGradient, Reshape, Permute, Broadcast, SliceAxis, Assemble, Concat, Gather, SwapRows, Tie,
                Collective>(primitive))
    return on_each_part(primitive, inputs);
  if (is_one_of<MatMul, Convolution>(primitive)) return bilinear_product(primitive, z, inputs[1]);
  if (const auto* op = std::get_if<Unary>(&primitive)) return complex_function(op->fn, z);
  if (const auto* op = std::get_if<Binary>(&primitive)) return complex_function(*op, z, inputs[1]);
  if (const auto* op = std::get_if<Compare>(&primitive)) return compared(op->fn, z, inputs[1]);
  if (const auto* op = std::get_if<Convert>(&primitive)) return converted(*op, z);
  if (const auto* op = std::get_if<Reduce>(&primitive)) return reduced(*op, z);
  if (const auto* op = std::get_if<Scatter>(&primitive); op != nullptr && op->combiner != Combiner::Max)
    return on_each_part(primitive, inputs);
  if (const auto* op = std::get_if<Cumulative>(&primitive)) {
    if (op->combiner == Combiner::Sum) return on_each_part(primitive, inputs);
    if (op->combiner == Combiner::Prod && !op->reverse) return running_product(z, op->axis);
  }
  return {};
}

}  // namespace

TensorList bind_complex(const Primitive& primitive, const Inputs& inputs) {
  if (Tensor result = one_result(primitive, inputs); result.defined()) return {std::move(result)};
  TensorList results = bind_complex_linalg(primitive, inputs);
  if (results.empty())
    fail<DTypeError>("it is not defined for complex numbers, got {}; take real(z), imag(z) or abs(z) first",
                     (*std::ranges::find_if(inputs, is_complex, &Tensor::dtype)).dtype());
  return results;
}

}  // namespace lamina::detail
