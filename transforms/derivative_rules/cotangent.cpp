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

Tensor unless_all_true(Tensor mask) { return is_known_true(mask) ? Tensor() : std::move(mask); }

Tensor live_lines(const Tensor& mask, std::int64_t axis, const Shape& shape) {
  const Tensor live = reduce(Combiner::Max, mask, {axis});
  return is_known_true(live) ? Tensor() : unreduce(live, shape, {axis});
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

bool is_known_true(const Tensor& x) {
  if (const Tracer* tracer = as_tracer(x)) {
    Inputs contents;
    return tracer->add_contents(contents) && std::ranges::all_of(contents, is_known_true);
  }
  return reduce(Combiner::Min, x, axis_range(0, x.ndim())).item<bool>();
}

}  // namespace lamina::detail
