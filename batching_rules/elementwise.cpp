#include "batching_rules/rules.hpp"

namespace lamina::detail {
namespace {

// Lines all the operands up with the first that is batched.
template <PrimitiveStruct P, std::same_as<Batched>... Operands>
Batched bind_aligned(const P& op, std::int64_t size, const Operands&... operands) {
  std::optional<std::int64_t> axis;
  ((axis = axis ? axis : operands.axis), ...);
  return {bind(op, batch_at(operands, size, *axis)...), axis};
}

}  // namespace

Batched batch_rule(const Unary& op, std::int64_t, const Batched& x) { return {bind(op, x.value), x.axis}; }
Batched batch_rule(const Convert& op, std::int64_t, const Batched& x) { return {bind(op, x.value), x.axis}; }
Batched batch_rule(const StopGradient& op, std::int64_t, const Batched& x) { return {bind(op, x.value), x.axis}; }

Batched batch_rule(const Binary& op, std::int64_t size, const Batched& a, const Batched& b) {
  return bind_aligned(op, size, a, b);
}

Batched batch_rule(const Compare& op, std::int64_t size, const Batched& a, const Batched& b) {
  return bind_aligned(op, size, a, b);
}

Batched batch_rule(const Fma& op, std::int64_t size, const Batched& a, const Batched& b, const Batched& c) {
  return bind_aligned(op, size, a, b, c);
}

Batched batch_rule(const Select& op, std::int64_t size, const Batched& condition, const Batched& if_true,
                   const Batched& if_false) {
  return bind_aligned(op, size, condition, if_true, if_false);
}

// With the examples first, the lowest failing element is that of the first example that fails.
BatchedList batch_rule(const Check& op, std::int64_t size, const BatchedList& inputs) {
  return bind_batch_first(Check{op.kind, op.message, op.batch_dims + 1}, size, inputs);
}

}  // namespace lamina::detail
