#pragma once

#include <span>

#include "lamina/detail/function_ref.hpp"
#include "src/core/lists.hpp"
#include "src/dispatch/seed.hpp"
#include "src/ops/building_blocks.hpp"

// Structural zeros in tangents and cotangents, and the linear maps on them that both modes use.
namespace lamina::detail {

// `value` where `mask` is true, and a structural zero elsewhere, whatever `value` holds there, even NaN. Every linear
// map passes the mask on, and applies it before it sums.
struct Masked {
  Tensor value;
  Tensor mask{};  // Bool, of the same shape; undefined means all true.
  // The mask is constant on each run of this many elements in row-major order, but for what a Gate or a basis vector
  // leaves out. A transposed matrix product guards its known factor only against a mask that varies within the runs
  // that it sums.
  std::int64_t run = 1;
  bool is_applied = false;  // The value is 0 outside the mask.
  // Of a multiple of a basis vector: the row-major position, 0-d, of the only element that may be live. With no
  // mask, the others are 0.
  Tensor position{};

  static Masked zeros(const TensorType& type);
  // Ones under a mask, to seed a derivative at `point`. Only the mask varies with the direction, so elementwise work is
  // done once for all directions.
  static Masked seed(const Tensor& mask, DType dtype, const TensorList& point);

  bool is_constant_on(std::int64_t count) const { return !mask.defined() || count <= 1 || run % count == 0; }
  bool is_uniform() const { return is_constant_on(value.numel()); }
  bool is_dense() const { return is_applied || !mask.defined(); }

  // The value with its zeros written out.
  Tensor dense() const;
  // The mask, even if it is all true, for making one of `count` elements. In a recording, a large one is computed where
  // it is used instead of being stored.
  Tensor mask_for(std::int64_t count) const;

  // Another value under the same mask.
  Masked with_value(Tensor other) const { return {std::move(other), mask, run, false, position}; }
  // Masks out more.
  Masked within(const Tensor& other_mask) const;
  Masked reshaped(const Shape& shape) const;
  // Applies one rearrangement of elements to the value and the mask.
  Masked moved(FunctionRef<Tensor(const Tensor&)> rearrange) const;
  // For a map that mixes the elements along some axes: `other`, which is masked where none of those is live.
  Masked mixed_into(Tensor other, const Axes& axes) const;
};

// The mask, or none if it has been computed and is all true.
Tensor unless_all_true(Tensor mask);

// An Add or a Sub.
Masked masked_sum(const Binary& op, const Masked& a, const Masked& b);
Masked masked_sum(const Masked& x, const Axes& axes);
Masked masked_running_sum(const Masked& x, std::int64_t axis, bool reverse);
Masked masked_recurrence(const Recurrence& op, const Tensor& factors, const Masked& terms);
// A Concat or an Assemble, with `count` elements.
Tensor joined_masks(const Primitive& join, std::span<const Masked> parts, std::int64_t count);
// The matrix product `x known` or `known x`, which is masked by whole rows or columns.
Masked masked_product(const Masked& x, const Tensor& known, bool x_is_left);
Masked masked_tape_slope(const TapeSlope& op, const Tensor& x, const Tensor& live, const Masked& v);
// Which elements of a convolution's result, of this shape, may have a term with a live element of one operand, which
// has this mask. No mask if that is all of them.
Tensor reached_by(const Convolution& op, std::size_t operand, const Tensor& mask, const Shape& other,
                  const Shape& shape);
// Which elements of the images, the result of `op`, lie in some window. No mask if that is all of them.
Tensor pixels_read(const Convolution& op, const ConvolutionShapes& shapes, Device device);

}  // namespace lamina::detail
