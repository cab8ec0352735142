#pragma once

#include "batching_rules/batched.hpp"

// The batching rule of each primitive that apply_batch_rule does not derive, defined in the file of its family. Those
// of control apply vmap to a body, and so are in transforms/control.
namespace lamina::detail {

#define LAMINA_DECLARE(P, name, operands, results, ...) \
  LAMINA_RESULTS_##results(Batched, BatchedList)        \
      batch_rule(const P&, std::int64_t size LAMINA_OPERANDS_##operands(Batched, BatchedList));
LAMINA_PRIMITIVES(LAMINA_DECLARE)
#undef LAMINA_DECLARE

// Lines all the operands up with the first that is batched.
template <ElementwisePrimitive P, std::same_as<Batched>... Operands>
Batched bind_aligned(const P& op, [[maybe_unused]] std::int64_t size, const Operands&... operands) {
  std::optional<std::int64_t> axis;
  ((axis = axis ? axis : operands.axis), ...);
  if constexpr (sizeof...(operands) == 1) return {bind(op, operands.value...), axis};
  else return {bind(op, batch_at(operands, size, *axis)...), axis};
}

template <PrimitiveStruct P>
BatchedList apply_batch_rule(const P& op, std::int64_t size, const BatchedList& operands) {
  [[maybe_unused]] const auto rule = [&](const auto&... each) {
    if constexpr (ElementwisePrimitive<P>) return bind_aligned(op, size, each...);
    else return batch_rule(op, size, each...);
  };
  if constexpr (requires { P::core_rank; }) return bind_batch_first(op, size, operands);
  else if constexpr (Gufunc<P>) return bind_batch_first(op.batched(size), size, operands);
  else return as_list<BatchedList>(spread_operands<P>(rule, operands));
}

// For padded sweeps, less their first two operands and results. All the examples take as many steps as the longest.
BatchedList ragged_batch_rule(const Sweeps& example, std::int64_t size, const BatchedList& operands);

}  // namespace lamina::detail
