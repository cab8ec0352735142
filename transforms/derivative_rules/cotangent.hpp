#pragma once

#include <cstddef>
#include <span>

#include "transforms/derivative_rules/cotangent_sum.hpp"
#include "transforms/derivative_rules/hazards.hpp"

// A transpose rule takes the cotangent of a linear primitive's result, and adds to those of its linear operands:
//   void transpose_rule(const P& op, const Cotangent& ct, const Slot& a, const Slot& b);
// With several results it takes a std::span<const Cotangent>, in which a zero has no value; if variadic, Slots.
namespace lamina::detail {

// An operand in a transpose rule: either linear, with a cotangent to add to, or a known value.
class Slot {
 public:
  // The sum may be that of a variable of another type, which the operand is a reshape of.
  Slot(const TensorType& type, CotangentSum& sum, const TensorType& sum_type, Hazards& hazards, Var var)
      : type_(&type), sum_(&sum), sum_type_(&sum_type), hazards_(&hazards), var_(var) {}
  explicit Slot(const Tensor& value) : type_(&type_of(value)), value_(&value) {}

  bool is_linear() const { return sum_ != nullptr; }
  const TensorType& type() const { return *type_; }
  const Shape& shape() const { return type_->shape; }
  // A TransformError if the operand is linear, as a condition on a tangent is, which only a custom rule can make.
  const Tensor& value() const;
  // Of a linear operand. A rule makes no mask that would guard against nothing.
  Hazard hazard() const { return hazards_->of(var_); }

  // These do nothing for a known operand.
  void add(Cotangent cotangent) const;
  void add_to_region(Region region, Cotangent cotangent) const;
  void add_at(ScatterTerm term) const;
  void add_table(Cotangent cotangent) const;  // See CotangentSum::is_table.

  // Of a linear operand: removes the sum so far, for a rule that adds to it in place and then gives it back.
  Cotangent take() const;

 private:
  const TensorType* type_;
  CotangentSum* sum_ = nullptr;
  const TensorType* sum_type_ = nullptr;
  const Tensor* value_ = nullptr;
  Hazards* hazards_ = nullptr;
  Var var_ = 0;
};

using Slots = SmallVector<Slot, 3>;

inline constexpr std::string_view known_operand_kinds = "a product, a condition or an index";

// For a tangent that went through something nonlinear.
[[noreturn]] void fail_nonlinear(std::string_view primitive);

}  // namespace lamina::detail
