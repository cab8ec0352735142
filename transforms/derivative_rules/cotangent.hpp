#pragma once

#include <cstddef>
#include <span>

#include "lamina/detail/function_ref.hpp"
#include "src/ops/building_blocks.hpp"

// A transpose rule takes the cotangent of a linear primitive's result, and adds to those of its linear operands:
//   void transpose_rule(const P& op, const Cotangent& ct, const Slot& a, const Slot& b);
// With several results it takes a std::span<const Cotangent>, in which a zero has no value; if variadic, Slots.
namespace lamina::detail {

// A cotangent is `value` where `mask` is true and a structural zero elsewhere, whatever `value` holds there, even NaN.
// Every rule passes the mask on, and applies it before it sums.
struct Cotangent {
  Tensor value;
  Tensor mask{};  // Bool, of the same shape; undefined means all true.

  // The value with its zeros written out.
  Tensor dense() const { return mask.defined() ? zero_outside(mask, value) : value; }
  // Another value under the same mask.
  Cotangent with_value(Tensor other) const { return {std::move(other), mask}; }
  // Applies one rearrangement of elements to the value and the mask.
  Cotangent moved(FunctionRef<Tensor(const Tensor&)> rearrange) const {
    return {rearrange(value), mask.defined() ? rearrange(mask) : Tensor()};
  }
  // For a rule that mixes all the elements of each batch entry: `other`, masked where nothing in the entry is live.
  Cotangent with_mixed_value(Tensor other, std::int64_t batch_rank) const;
};

// Which lines of a mask along `axis` have a live element, repeated along that axis to `shape`.
inline Tensor live_lines(const Tensor& mask, std::int64_t axis, const Shape& shape) {
  return unreduce(reduce(Combiner::Max, mask, {axis}), shape, {axis});
}

class CotangentSum;

// An operand in a transpose rule: either linear, with a cotangent to add to, or a known value.
class Slot {
 public:
  Slot(const TensorType& type, CotangentSum& sum) : type_(&type), sum_(&sum) {}
  explicit Slot(const Tensor& value) : type_(&type_of(value)), value_(&value) {}

  bool is_linear() const { return sum_ != nullptr; }
  const TensorType& type() const { return *type_; }
  const Shape& shape() const { return type_->shape; }
  // A TransformError if the operand is linear, as in a product of two tangents, which only a custom rule can make.
  const Tensor& value() const;

  // These do nothing for a known operand.
  void add(Cotangent cotangent) const;
  void add_to_region(Region region, Cotangent cotangent) const;

 private:
  const TensorType* type_;
  CotangentSum* sum_ = nullptr;
  const Tensor* value_ = nullptr;
};

using Slots = SmallVector<Slot, 3>;

// For a tangent that went through something nonlinear.
[[noreturn]] void fail_nonlinear(std::string_view primitive);

// Whether a tensor and all its derivatives have been computed and are finite, so that a mask need not guard it.
bool is_known_finite(const Tensor& x);

}  // namespace lamina::detail
