#include "batching_rules/rules.hpp"

namespace lamina::detail {

// With the examples first, the lowest failing element is that of the first example that fails.
BatchedList batch_rule(const Check& op, std::int64_t size, const BatchedList& inputs) {
  return bind_batch_first(Check{op.kind, op.message, op.batch_dims + 1}, size, inputs);
}

}  // namespace lamina::detail
