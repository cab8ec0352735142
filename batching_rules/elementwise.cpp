#include "batching_rules/rules.hpp"

namespace lamina::detail {

// With the examples first, the lowest failing element is that of the first example that fails.
BatchedList batch_rule(const Check& op, std::int64_t size, const BatchedList& inputs) {
  return bind_batch_first(op, size, inputs);
}

}  // namespace lamina::detail
