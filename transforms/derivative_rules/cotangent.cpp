#include "transforms/derivative_rules/cotangent.hpp"

#include <algorithm>
#include <cmath>

#include "src/core/fail.hpp"
#include "src/dispatch/layer.hpp"
#include "transforms/derivative_rules/cotangent_sum.hpp"

namespace lamina::detail {

Cotangent Cotangent::with_mixed_value(Tensor other, std::int64_t batch_rank) const {
  if (!mask.defined()) return {std::move(other)};
  const Tensor live = reduce(Combiner::Max, mask, axis_range(batch_rank, mask.ndim()));
  return {other, unreduce(live, other.shape(), axis_range(batch_rank, other.ndim()))};
}

const Tensor& Slot::value() const {
  if (is_linear()) fail_nonlinear("a product, a condition or an index");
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

bool is_known_finite(const Tensor& x) {
  if (const Tracer* tracer = as_tracer(x)) {
    Inputs contents;
    return tracer->add_contents(contents) && std::ranges::all_of(contents, is_known_finite);
  }
  // A sum is finite only if all its terms are.
  return !is_floating(x.dtype()) || std::isfinite(reduce(Combiner::Sum, x, axis_range(0, x.ndim())).item<double>());
}

}  // namespace lamina::detail
