#include "transforms/derivative_rules/cotangent.hpp"

#include "src/core/fail.hpp"

namespace lamina::detail {

const Tensor& Slot::value() const {
  if (is_linear()) fail_nonlinear(known_operand_kinds);
  return *value_;
}

void Slot::add(Cotangent cotangent) const {
  if (sum_type_ == type_) sum_->add(std::move(cotangent));
  else if (is_linear() && cotangent.value.defined()) sum_->add(cotangent.reshaped(sum_type_->shape));
}

void Slot::add_to_region(Region region, Cotangent cotangent) const {
  if (is_linear()) sum_->add_to_region(std::move(region), std::move(cotangent));
}

void Slot::add_at(ScatterTerm term) const {
  if (is_linear()) sum_->add_at(std::move(term), sum_type_->shape);
}

void Slot::add_table(Cotangent cotangent) const {
  if (is_linear()) sum_->is_table = true;
  add(std::move(cotangent));
}

Cotangent Slot::take() const {
  sum_->is_table = true;
  const Cotangent sum = sum_->take(*sum_type_);
  return sum.value.defined() ? sum.reshaped(shape()) : sum;
}

void fail_nonlinear(std::string_view primitive) {
  fail<TransformError>(
      "a custom rule cannot serve the other mode, because it is not linear: the derivative goes through {}; build the "
      "rule from lamina's linear ops, or use custom_jvp for forward mode and custom_vjp for reverse mode",
      primitive);
}

}  // namespace lamina::detail
