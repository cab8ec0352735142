#include "transforms/derivative_rules/cotangent_sum.hpp"

#include <memory>
#include <numeric>
#include <range/v3/view/zip.hpp>

#include "lamina/ops/elementwise.hpp"
#include "src/dispatch/layer.hpp"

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

// The row-major position of each element of a region.
Tensor positions_in(const Region& region, const TensorType& type) {
  Tensor positions = filled({{}, int64, type.device}, 0);
  for (const auto& [span, extent] : ranges::views::zip(region, type.shape))
    positions = insert_axis(positions * extent, positions.ndim()) +
                (span.start + span.step * iota({span.size}, 0, type.device));
  return reshape_to(positions, {positions.numel()});
}

// Where the table is read, or no mask if that is plainly everywhere.
Tensor read_elements(const Gather& op, const Shape& shape, const Tensor& index) {
  const TensorType flags = with_dtype(type_of(index), boolean);
  const Axes unindexed = joined(axis_range(op.batch_rank, op.axis), axis_range(op.axis + 1, rank_of(shape)));
  const Tensor unread = filled(with_shape(flags, picked(shape, other_axes(unindexed, rank_of(shape)))), false);
  const Tensor read = bind(Scatter{Combiner::Max, op.batch_rank, op.batch_rank}, unread, index, filled(flags, true));
  return is_known_true(read) ? Tensor() : unreduce(read, shape, unindexed);
}

// The sum so far, which may have no value, plus the term. Each element gets the sum over its readers. It is live if it
// was or any of them is, so an unread one is not.
Cotangent scatter_added(Cotangent sum, const ScatterTerm& term) {
  const auto& [place, table, index, ct, needs_mask] = term;
  const bool is_first = !sum.value.defined();
  sum = is_first ? Masked::zeros(with_shape(type_of(ct.value), table)) : sum.reshaped(table);
  Cotangent result{.value = add_at(place, sum.is_dense() ? std::move(sum.value) : sum.dense(), index, ct.dense()),
                   .is_applied = true};
  if (!needs_mask || !sum.mask.defined()) return result;
  result.mask = is_first && !ct.mask.defined()
                    ? read_elements(place, table, index)
                    : add_at(place, std::move(sum.mask), index, ct.mask_for(numel_of(table)));
  if (const std::int64_t row = numel_of(sublist(table, place.axis + 1)); ct.is_constant_on(row))
    result.run = std::gcd(sum.run, row);
  return result;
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

void CotangentSum::add_at(ScatterTerm&& term, const Shape& shape) {
  if (!touches_few(term.place, term.table, term.index.shape())) return add(scatter_added({}, term).reshaped(shape));
  is_table = true;
  if (may_be_live(term.cotangent)) scattered_.push_back(std::move(term));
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

// If the parts cover few elements, they become one more term to scatter.
void CotangentSum::scatter_parts(const TensorType& type) {
  std::int64_t count = 0;
  for (const Part& part : parts_) count += part.cotangent.value.numel();
  if (count == 0 || !touches_few({0, 0}, {numel_of(type.shape)}, {count})) return;
  TensorList positions;
  std::vector<Masked> terms;
  for (const Part& part : std::exchange(parts_, {})) {
    positions.push_back(positions_in(part.region, type));
    terms.push_back(part.cotangent.reshaped(positions.back().shape()));
  }
  const Cotangent all{concat(list_of<TensorList>(terms, &Masked::dense), 0), joined_masks(Concat{0}, terms, count), 1,
                      true};
  scattered_.push_back({{0, 0}, {numel_of(type.shape)}, concat(positions, 0), all, true});
}

void CotangentSum::add_waiting(const TensorType& type, bool with_mask) {
  if (is_table && whole_.value.defined() && tracing.capturing_layer != nullptr) scatter_parts(type);
  if (!parts_.empty()) assemble_parts(type, with_mask);
  for (ScatterTerm& term : std::exchange(scattered_, {})) {
    term.needs_mask &= with_mask;
    whole_ = scatter_added(std::exchange(whole_, {}), term).reshaped(type.shape);
  }
}

Cotangent CotangentSum::take(const TensorType& type) {
  if (!parts_.empty() || !scattered_.empty()) add_waiting(type, true);
  return std::move(whole_);
}

Tensor CotangentSum::take_dense(const TensorType& type) {
  add_waiting(type, false);
  if (empty()) return filled(type, 0);
  return std::exchange(whole_, {}).dense();
}

}  // namespace lamina::detail
