#include "transforms/derivative_rules/cotangent_sum.hpp"

#include <numeric>

namespace lamina::detail {
namespace {

// Drops a mask that is plainly all true, and returns false for one that is plainly all false.
bool may_be_live(Cotangent& cotangent) {
  if (!cotangent.mask.defined() || !is_concrete(cotangent.mask) || !dense(cotangent.mask).is_splat) return true;
  if (!*dense(cotangent.mask).elements<bool>()) return false;
  cotangent.mask = Tensor();
  return true;
}

// A region of the result of a slice, as a region of its operand.
Region region_before_slice(const SliceAxis& op, const Region& region) {
  Region before = region;
  if (op.span.drops_axis) {
    before.insert(before.begin() + op.axis, op.span);
  } else {
    Span& span = before[op.axis];
    span.start = span.size == 0 ? 0 : op.span.start + span.start * op.span.step;
    span.step = span.size > 1 ? span.step * op.span.step : 1;
  }
  return before;
}

}  // namespace

void CotangentSum::add(Cotangent&& cotangent) {
  if (!cotangent.value.defined() || !may_be_live(cotangent)) return;
  if (whole_.value.defined())
    return add_dense(cotangent.mask.defined() ? cotangent.with_value(cotangent.dense()) : std::move(cotangent));
  whole_ = std::move(cotangent);
  mask_is_applied_ = false;
}

void CotangentSum::add_dense(Cotangent&& term) {
  if (whole_.value.defined()) {
    if (whole_.mask.defined() && !mask_is_applied_) whole_.value = whole_.dense();
    term.value = binary(BinaryFn::Add, whole_.value, term.value);
    term.mask = term.mask.defined() && whole_.mask.defined() ? binary(BinaryFn::Or, whole_.mask, term.mask) : Tensor();
    if (term.mask.defined()) term.run = std::gcd(term.run, whole_.run);
  }
  whole_ = std::move(term);
  mask_is_applied_ = true;
}

void CotangentSum::add_to_region(Region&& region, Cotangent&& cotangent) {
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
    Tensor& value = part.cotangent.value;
    const Tensor& mask = part.cotangent.mask;
    if (with_mask) masks.push_back(mask.defined() ? mask : filled(with_dtype(type_of(value), boolean), true));
    values.push_back(mask.defined() ? part.cotangent.dense() : std::move(value));
    assemble.regions.push_back(std::move(part.region));
  }
  Tensor mask = with_mask ? unless_all_true(bind_list(assemble, masks)) : Tensor();
  add_dense({bind_list(std::move(assemble), values), std::move(mask)});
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

}  // namespace lamina::detail
