#include "batching_rules/rules.hpp"

namespace lamina::detail {

Batched batch_rule(const Gather& op, std::int64_t size, const Batched& operand, const Batched& index) {
  // With a shared operand the examples are more indices, and with a shared index they are more of the operand.
  if (!operand.axis) return {bind(op, operand.value, batch_at(index, size, op.batch_rank)), op.axis};
  if (!index.axis)
    return {bind(Gather{op.axis + 1, op.batch_rank}, batch_at(operand, size, op.batch_rank), index.value),
            op.batch_rank};
  return bind_batch_first(Gather{op.axis + 1, op.batch_rank + 1}, size, {operand, index})[0];
}

Batched batch_rule(const Scatter& op, std::int64_t size, const Batched& operand, const Batched& index,
                   const Batched& updates) {
  if (index.axis)
    return bind_batch_first(Scatter{op.combiner, op.axis + 1, op.batch_rank + 1}, size, {operand, index, updates})[0];
  return {bind(Scatter{op.combiner, op.axis + 1, op.batch_rank}, batch_at(operand, size, op.batch_rank), index.value,
               batch_at(updates, size, op.batch_rank)),
          op.batch_rank};
}

}  // namespace lamina::detail
