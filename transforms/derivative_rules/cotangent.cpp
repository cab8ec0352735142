#include <algorithm>
#include <cmath>

#include "src/core/fail.hpp"
#include "src/dispatch/layer.hpp"
#include "transforms/derivative_rules/cotangent_sum.hpp"
#include "transforms/derivative_rules/shape.hpp"

namespace lamina::detail {
namespace {

// Drops a mask that is plainly all true, and returns false for one that is plainly all false.
bool may_be_live(Cotangent& cotangent) {
  if (!cotangent.mask.defined() || !is_concrete(cotangent.mask) || !dense(cotangent.mask).is_splat) return true;
  if (!*dense(cotangent.mask).elements<bool>()) return false;
  cotangent.mask = Tensor();
  return true;
}

Tensor reduce_all(Combiner combiner, const Tensor& x) { return reduce(combiner, x, axis_range(0, x.ndim())); }

}  // namespace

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

void CotangentSum::add(Cotangent cotangent) {
  if (!cotangent.value.defined() || !may_be_live(cotangent)) return;
  if (whole_.value.defined())
    return add_dense(cotangent.mask.defined() ? cotangent.dense() : std::move(cotangent.value), cotangent.mask);
  whole_ = std::move(cotangent);
  mask_is_applied_ = false;
}

void CotangentSum::add_dense(Tensor value, Tensor mask) {
  if (whole_.value.defined()) {
    if (whole_.mask.defined() && !mask_is_applied_) whole_.value = whole_.dense();
    value = binary(BinaryFn::Add, whole_.value, value);
    mask = mask.defined() && whole_.mask.defined() ? binary(BinaryFn::Or, whole_.mask, mask) : Tensor();
  }
  whole_ = {std::move(value), std::move(mask)};
  mask_is_applied_ = true;
}

void CotangentSum::add_to_region(Region region, Cotangent cotangent) {
  if (!may_be_live(cotangent)) return;
  if (parts_.empty()) parts_.reserve(4);
  parts_.push_back({std::move(region), std::move(cotangent)});
}

void CotangentSum::pass_parts_through(const SliceAxis& slice, CotangentSum& operand) {
  for (Part& part : std::exchange(parts_, {}))
    operand.add_to_region(region_before_slice(slice, part.region), std::move(part.cotangent));
}

void CotangentSum::assemble_parts(const TensorType& type, bool with_mask) {
  with_mask = with_mask && (!whole_.value.defined() || whole_.mask.defined());
  Assemble assemble{type.shape, {}};
  assemble.regions.reserve(parts_.size());
  TensorList values;
  TensorList masks;
  for (Part& part : std::exchange(parts_, {})) {
    auto& [value, mask] = part.cotangent;
    if (with_mask) masks.push_back(mask.defined() ? mask : filled(with_dtype(type_of(value), boolean), true));
    values.push_back(mask.defined() ? part.cotangent.dense() : std::move(value));
    assemble.regions.push_back(std::move(part.region));
  }
  Tensor mask = with_mask ? bind_list(assemble, masks) : Tensor();
  if (with_mask && is_concrete(mask) && reduce_all(Combiner::Min, mask).item<bool>()) mask = Tensor();
  add_dense(bind_list(std::move(assemble), values), std::move(mask));
}

Cotangent CotangentSum::take(const TensorType& type) {
  if (!parts_.empty()) assemble_parts(type, true);
  return std::move(whole_);
}

Tensor CotangentSum::take_dense(const TensorType& type) {
  if (empty()) return filled(type, 0);
  if (!parts_.empty()) assemble_parts(type, false);
  Cotangent sum = std::move(whole_);
  return mask_is_applied_ || !sum.mask.defined() ? std::move(sum.value) : sum.dense();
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
  return !is_floating(x.dtype()) || std::isfinite(reduce_all(Combiner::Sum, x).item<double>());
}

}  // namespace lamina::detail
