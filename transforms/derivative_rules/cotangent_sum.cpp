#include "transforms/derivative_rules/cotangent_sum.hpp"

#include <memory>

namespace lamina::detail {
namespace {

// Drops a mask that is plainly all true, and returns false for one that is plainly all false.
[[gnu::always_inline]] inline bool may_be_live(Cotangent& cotangent) {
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
  if (whole_.value.defined()) cotangent = masked_sum(Binary{BinaryFn::Add}, whole_, cotangent);
  std::destroy_at(&whole_);  // Assigning each of its tensors would take twice as long.
  std::construct_at(&whole_, std::move(cotangent));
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
  std::vector<Masked> masked;
  for (Part& part : std::exchange(parts_, {})) {
    values.push_back(part.cotangent.dense());
    assemble.regions.push_back(std::move(part.region));
    if (with_mask) masked.push_back(std::move(part.cotangent));
  }
  Tensor mask = with_mask ? joined_masks(assemble, masked, numel_of(type.shape)) : Tensor();
  add({bind_list(std::move(assemble), values), std::move(mask), 1, true});
}

Cotangent CotangentSum::take(const TensorType& type) {
  if (!parts_.empty()) assemble_parts(type, true);
  return std::move(whole_);
}

Tensor CotangentSum::take_dense(const TensorType& type) {
  if (!parts_.empty()) assemble_parts(type, false);
  if (empty()) return filled(type, 0);
  return std::exchange(whole_, {}).dense();
}

}  // namespace lamina::detail
