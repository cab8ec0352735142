#include "transforms/derivative_rules/cotangent.hpp"

#include "src/core/fail.hpp"

namespace lamina::detail {

const Tensor& Slot::value() const {
  if (is_linear()) fail_nonlinear(known_operand_kinds);
  return *value_;
}

void Slot::add(Cotangent cotangent) const {
  if (is_linear()) sum_->add(std::move(cotangent));
}

void Slot::add_to_region(Region region, Cotangent cotangent) const {
  if (is_linear()) sum_->add_to_region(std::move(region), std::move(cotangent));
}

void fail_nonlinear(std::string_view primitive) {
  fail<TransformError>(
      "a custom rule cannot serve the other mode, because it is not linear: the derivative goes through {}; build the "
      "rule from lamina's linear ops, or use custom_jvp for forward mode and custom_vjp for reverse mode",
      primitive);
}

}  // namespace lamina::detail
