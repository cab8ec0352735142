#include <algorithm>
#include <span>

#include "batching_rules/rules.hpp"

namespace lamina::detail {
namespace {

// The slice that a vector of indices reads, if they are known to count up within the axis, as those of a basis do.
std::optional<Span> slice_read_by(const Tensor& index, std::int64_t extent) {
  if (!is_concrete(index) || index.device() != cpu || index.ndim() != 1 || index.numel() == 0) return none;
  const std::span all(index.data<std::int64_t>(), index.numel());
  const auto jumps = [](std::int64_t a, std::int64_t b) { return a < 0 || b <= a || b - a > 1; };
  if (all[0] < 0 || all.back() >= extent || std::ranges::adjacent_find(all, jumps) != all.end()) return none;
  return Span{all[0], index.numel()};
}

// A loop carries its tables with the examples in front. Repeating a shared index leaves them there, to be updated in
// place.
bool stays_in_front(const Gather& place, const Batched& table, const Batched& index) {
  return place.batch_rank > 0 && table.axis == 0 &&
         touches_few(place, erased(table.value.shape(), 0), index.value.shape());
}

}  // namespace

Batched batch_rule(const Gather& op, std::int64_t size, const Batched& operand, const Batched& index) {
  if (!operand.axis)
    if (const std::optional<Span> span = slice_read_by(index.value, operand.value.shape()[op.axis]))
      return {slice_axis(operand.value, op.axis, *span), op.axis};
  // With a shared operand the examples are more indices, and with a shared index they are more of the operand.
  if (!operand.axis) return {bind(op, operand.value, batch_at(index, size, op.batch_rank)), op.axis};
  if (!index.axis && !stays_in_front(op, operand, index))
    return {bind(Gather{op.axis + 1, op.batch_rank}, batch_at(operand, size, op.batch_rank), index.value),
            op.batch_rank};
  return bind_batch_first(Gather{op.axis + 1, op.batch_rank + 1}, size, {operand, index})[0];
}

Batched batch_rule(const Scatter& op, std::int64_t size, const Batched& operand, const Batched& index,
                   const Batched& updates) {
  if (index.axis || stays_in_front(op.place(), operand, index))
    return bind_batch_first(Scatter{op.combiner, op.axis + 1, op.batch_rank + 1}, size, {operand, index, updates})[0];
  return {bind(Scatter{op.combiner, op.axis + 1, op.batch_rank}, batch_at(operand, size, op.batch_rank), index.value,
               batch_at(updates, size, op.batch_rank)),
          op.batch_rank};
}

}  // namespace lamina::detail
