#pragma once

#include "batching_rules/batched.hpp"

// The batching rule of each primitive but a Gufunc, defined in the file of its family. Those of control apply vmap to a
// body, and so are in transforms/control.
namespace lamina::detail {

#define LAMINA_DECLARE(P, operands, results)     \
  LAMINA_RESULTS_##results(Batched, BatchedList) \
      batch_rule(const P&, std::int64_t size LAMINA_OPERANDS_##operands(Batched, BatchedList));
LAMINA_PRIMITIVES(LAMINA_DECLARE)
#undef LAMINA_DECLARE

}  // namespace lamina::detail
