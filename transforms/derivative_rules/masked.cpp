#include "transforms/derivative_rules/masked.hpp"

#include <numeric>

#include "lamina/ops/elementwise.hpp"
#include "src/dispatch/layer.hpp"
#include "src/dispatch/repeats.hpp"
#include "src/graph/identity.hpp"

namespace lamina::detail {
namespace {

// Up to this many elements, in all directions, a mask is a constant of a recording, so rules can see if it is all true.
constexpr double max_stored_mask = 1 << 16;

// Whether a mask is known to be a wider one, which may be all true. Elements are compared only in a recording, where
// that is done once and spares every run a select.
bool fills(const Tensor& mask, const Tensor& wider) {
  if (!wider.defined()) return false;
  return same_tensor(mask, wider) || (tracing.capturing_layer != nullptr && !is_recorded(wider) &&
                                      is_known_true(bind(Compare{Comparison::Eq}, mask, wider)));
}

// Where any element along the axes is live, repeated along them to `shape`; no mask if that is everywhere.
Tensor live_lines(const Masked& x, const Axes& axes, const Shape& shape) {
  if (!x.mask.defined()) return {};
  const Tensor live = unless_all_true(reduce(Combiner::Max, x.mask, axes));
  return live.defined() ? unreduce(Masked{x.value, live}.mask_for(numel_of(shape)), shape, axes) : live;
}

// The terms for sums along some axes. A sum that is all live or all masked needs no zeros.
Tensor terms_along(const Masked& x, const Axes& axes) {
  if (x.is_dense()) return x.value;
  const bool is_known = tracing.capturing_layer != nullptr && !is_recorded(x.mask);
  return is_known && fills(x.mask, live_lines(x, axes, x.mask.shape())) ? x.value : x.dense();
}

// A basis vector picks one row of the known factor, or one column.
Tensor product_with_basis(const Masked& x, const Tensor& known, bool x_is_left, const Shape& shape) {
  const std::int64_t axis = x.value.ndim() - (x_is_left ? 1 : 2);
  const std::int64_t depth = x.value.shape()[axis];
  const std::int64_t columns = x.value.shape().back();
  Tensor line = x.position;
  if (x.value.numel() != depth)
    line = x_is_left ? floor_divide(line, x.value.shape().end()[-2] * depth) * depth + line % depth
                     : floor_divide(line, columns);
  const Tensor lines = merge_axes(x_is_left ? known : matrix_transpose(known), 0, -2);
  Tensor picked = bind(Gather{0, 0}, lines, line);
  if (!x_is_left) picked = insert_axis(picked, 1);
  if (!x.mask.defined()) return picked * insert_axis(bind(Gather{axis, 0}, x.value, line % depth), axis);
  if (repeated_number(x.value) != 1)
    picked = picked * bind(Gather{0, 0}, reshape_to(x.value, {x.value.numel()}), x.position);
  return expand_to(picked, shape);
}

// It counts the terms with a live element of the operand, once for all positions of the axis that only the other has.
Tensor has_live_terms(const Convolution& op, std::size_t operand, const Tensor& mask, const Shape& other) {
  const ConvolutionPart known = op.operand(1 - operand);
  const std::int64_t summed = axis_shared_with(op.operand(operand), known);
  const Tensor live = convert(insert_axis(reduce(Combiner::Max, mask, {summed}), summed), float32);
  const Axes unshared{axis_shared_with(known, op.operand(operand)), axis_shared_with(known, op.result)};
  const Tensor ones = filled(with_shape(type_of(live), with_ones_at(other, unshared)), 1);
  const Tensor count = operand == 0 ? bind(op, live, ones) : bind(op, ones, live);
  return bind(Compare{Comparison::Lt}, filled_like(count, 0), count);
}

}  // namespace

Masked Masked::zeros(const TensorType& type) {
  return {filled(type, 0), filled(with_dtype(type, boolean), false), numel_of(type.shape), true};
}

Masked Masked::seed(const Tensor& mask, DType dtype, const TensorList& point) {
  const Tensor ones = filled(with_dtype(type_of(mask), dtype), 1);
  return {deferred_seed(ones, point, computed_elements(mask)), unless_all_true(mask),
          mask.ndim() > 1 && mask.shape().back() > 1 ? mask.shape().back() : mask.numel()};
}

Tensor Masked::dense() const {
  if (is_dense()) return value;
  return bind(Select{is_uniform() ? SelectRole::UniformMask : SelectRole::Mask}, mask, value, filled_like(value, 0));
}

Tensor Masked::mask_for(std::int64_t count) const {
  if (!mask.defined()) return filled(with_dtype(type_of(value), boolean), true);
  if (tracing.capturing_layer == nullptr || count <= mask.numel() || mask.numel() == 0) return mask;
  const std::int64_t stored = computed_elements(mask);
  const std::int64_t directions = stored / mask.numel();
  const bool is_large = static_cast<double>(directions) * static_cast<double>(count) > max_stored_mask;
  return is_large && stored >= min_deferred_elements && is_recorded(value) ? deferred(mask) : mask;
}

Masked Masked::within(const Tensor& other_mask) const {
  if (!mask.defined()) return {value, other_mask};
  return {value, binary(BinaryFn::And, mask, other_mask), 1, false, position};
}

Masked Masked::reshaped(const Shape& shape) const {
  return {reshape_to(value, shape), mask.defined() ? reshape_to(mask, shape) : mask, run, is_applied, position};
}

Masked Masked::moved(FunctionRef<Tensor(const Tensor&)> rearrange) const {
  Masked result{rearrange(value), {}, 1, is_applied};
  if (mask.defined()) result.mask = rearrange(mask_for(result.value.numel()));
  if (is_uniform()) result.run = result.value.numel();
  return result;
}

Masked Masked::mixed_into(Tensor other, const Axes& axes) const {
  Tensor live = live_lines(*this, axes, other.shape());
  return {std::move(other), std::move(live)};
}

Tensor unless_all_true(Tensor mask) { return is_known_true(mask) ? Tensor() : std::move(mask); }

Masked masked_sum(const Binary& op, const Masked& a, const Masked& b) {
  if (!a.mask.defined() || !b.mask.defined()) return {bind(op, a.dense(), b.dense())};
  const Tensor mask = same_tensor(a.mask, b.mask) ? a.mask : unless_all_true(binary(BinaryFn::Or, a.mask, b.mask));
  const bool a_fills = fills(a.mask, mask);
  const bool b_fills = fills(b.mask, mask);
  const Tensor& shared = a_fills ? a.mask : b.mask;  // Later sums may know it by its identity.
  return {bind(op, a_fills ? a.value : a.dense(), b_fills ? b.value : b.dense()), a_fills || b_fills ? shared : mask,
          std::gcd(a.run, b.run), (a.is_applied || !a_fills) && (b.is_applied || !b_fills)};
}

Masked masked_sum(const Masked& x, const Axes& axes) {
  const Tensor terms = terms_along(x, axes);
  Masked sum{reduce(Combiner::Sum, terms, axes)};
  if (!x.mask.defined()) return sum;
  sum.mask = unless_all_true(reduce(Combiner::Max, x.mask, axes));
  sum.run = x.is_uniform() ? sum.value.numel() : 1;
  sum.is_applied = x.is_applied || !same_tensor(terms, x.value);
  return sum;
}

Masked masked_running_sum(const Masked& x, std::int64_t axis, bool reverse) {
  const Tensor reached = x.mask.defined() ? bind(Cumulative{Combiner::Max, axis, reverse}, x.mask) : x.mask;
  return {bind(Cumulative{Combiner::Sum, axis, reverse}, x.dense()), reached, 1, true};
}

// A step from a structural zero carries nothing, even if its factor is infinite.
Masked masked_recurrence(const Recurrence& op, const Tensor& factors, const Masked& terms) {
  if (!terms.mask.defined()) return {bind(op, factors, terms.value)};
  const Tensor reached = bind(Cumulative{Combiner::Max, op.axis, op.reverse}, terms.mask);
  const Tensor sources = slice_axis(reached, op.axis, {.start = op.reverse ? 1 : 0, .size = factors.shape()[op.axis]});
  return {bind(op, zero_outside(sources, factors), terms.dense()), reached};
}

Tensor joined_masks(const Primitive& join, std::span<const Masked> parts, std::int64_t count) {
  const auto masks = list_of<TensorList>(parts, [&](const Masked& part) { return part.mask_for(count); });
  return unless_all_true(bind_all(join, masks)[0]);
}

Masked masked_product(const Masked& x, const Tensor& known, bool x_is_left) {
  const auto product_with = [&](const Tensor& terms) {
    return x_is_left ? bind(MatMul{}, terms, known) : bind(MatMul{}, known, terms);
  };
  if (!x.mask.defined() && !x.position.defined()) return {product_with(x.value)};

  const std::int64_t depth = x.value.ndim() - (x_is_left ? 1 : 2);
  const Shape shape = replaced(x.value.shape(), depth, known.shape()[depth]);
  const bool picks_line = x.position.defined() && x.value.numel() > 0;
  Masked product = x.mixed_into(
      picks_line ? product_with_basis(x, known, x_is_left, shape) : product_with(terms_along(x, {depth})), {depth});
  if (x.is_uniform() || (picks_line && !x_is_left)) product.run = numel_of(shape);
  else if (x_is_left) product.run = shape.back();
  return product;
}

Tensor reached_by(const Convolution& op, std::size_t operand, const Tensor& mask, const Shape& other,
                  const Shape& shape) {
  if (!mask.defined()) return {};
  const bool is_spotty = mask.numel() == 0 || !repeats_along(mask, 3) || !repeats_along(mask, 4);
  Tensor live;
  if (is_spotty) {
    live = has_live_terms(op, operand, mask, other);
  } else {
    // Whole images or kernels are live, so one pixel stands for each.
    const Tensor corners = slice_axis(slice_axis(mask, 3, {.size = 1}), 4, {.size = 1});
    live = has_live_terms({op.result, {1, 1}, {1, 1}, {1, 1}}, operand, corners, with_ones_at(other, {3, 4}));
  }
  live = unless_all_true(live);
  return live.defined() ? expand_to(live, shape) : live;
}

Tensor pixels_read(const Convolution& op, const ConvolutionShapes& shapes, Device device) {
  if (shapes.has_no_terms() || shapes.reads_every_pixel(op)) return {};
  const Tensor kernel = filled({with_ones_at(shapes.kernels, {0, 1, 2}), boolean, device}, true);
  return expand_to(has_live_terms(op, 0, kernel, with_ones_at(shapes.outputs, {0, 1})), shapes.images);
}

}  // namespace lamina::detail
