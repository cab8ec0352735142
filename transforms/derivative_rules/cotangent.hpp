#pragma once

#include <cstddef>
#include <span>

#include "lamina/detail/function_ref.hpp"
#include "src/ops/building_blocks.hpp"
#include "transforms/derivative_rules/hazards.hpp"

// A transpose rule takes the cotangent of a linear primitive's result, and adds to those of its linear operands:
//   void transpose_rule(const P& op, const Cotangent& ct, const Slot& a, const Slot& b);
// With several results it takes a std::span<const Cotangent>, in which a zero has no value; if variadic, Slots.
namespace lamina::detail {

// A cotangent is `value` where `mask` is true and a structural zero elsewhere, whatever `value` holds there, even NaN.
// Every rule passes the mask on, and applies it before it sums.
struct Cotangent {
  Tensor value;
  Tensor mask{};  // Bool, of the same shape; undefined means all true.
  // The mask is constant on each run of this many elements in row-major order, but for what a Gate has closed. A matrix
  // product guards its known factor only against a mask that varies within the runs that it sums.
  std::int64_t run = 1;

  bool is_constant_on(std::int64_t count) const { return !mask.defined() || count <= 1 || run % count == 0; }
  bool is_uniform() const { return is_constant_on(value.numel()); }

  // The value with its zeros written out.
  Tensor dense() const { return mask.defined() ? zero_outside(mask, value) : value; }
  // Another value under the same mask.
  Cotangent with_value(Tensor other) const { return {std::move(other), mask, run}; }
  // Applies one rearrangement of elements to the value and the mask.
  Cotangent moved(FunctionRef<Tensor(const Tensor&)> rearrange) const {
    Cotangent result{rearrange(value), mask.defined() ? rearrange(mask) : Tensor()};
    if (is_uniform()) result.run = result.value.numel();
    return result;
  }
  // For a rule that mixes all the elements of each batch entry: `other`, masked where nothing in the entry is live.
  Cotangent with_mixed_value(Tensor other, std::int64_t batch_rank) const;
};

// The mask, or none if it has been computed and is all true.
Tensor unless_all_true(Tensor mask);

// Which lines of a mask along `axis` have a live element, repeated along that axis to `shape`; no mask if all have.
Tensor live_lines(const Tensor& mask, std::int64_t axis, const Shape& shape);

class CotangentSum;

// An operand in a transpose rule: either linear, with a cotangent to add to, or a known value.
class Slot {
 public:
  Slot(const TensorType& type, CotangentSum& sum, Hazards& hazards, Var var)
      : type_(&type), sum_(&sum), hazards_(&hazards), var_(var) {}
  explicit Slot(const Tensor& value) : type_(&type_of(value)), value_(&value) {}

  bool is_linear() const { return sum_ != nullptr; }
  const TensorType& type() const { return *type_; }
  const Shape& shape() const { return type_->shape; }
  // A TransformError if the operand is linear, as in a product of two tangents, which only a custom rule can make.
  const Tensor& value() const;
  // Of a linear operand. A rule makes no mask that would guard against nothing.
  Hazard hazard() const { return hazards_->of(var_); }

  // These do nothing for a known operand.
  void add(Cotangent cotangent) const;
  void add_to_region(Region region, Cotangent cotangent) const;

 private:
  const TensorType* type_;
  CotangentSum* sum_ = nullptr;
  const Tensor* value_ = nullptr;
  Hazards* hazards_ = nullptr;
  Var var_ = 0;
};

using Slots = SmallVector<Slot, 3>;

// For a tangent that went through something nonlinear.
[[noreturn]] void fail_nonlinear(std::string_view primitive);

// Whether a tensor and all its derivatives have been computed and are finite, so that a mask need not guard it.
bool is_known_finite(const Tensor& x);
// Whether a bool tensor has been computed and is true throughout, in every example.
bool is_known_true(const Tensor& x);

}  // namespace lamina::detail
