#pragma once

#include "transforms/derivative_rules/cotangent.hpp"
#include "transforms/derivative_rules/dual.hpp"

// The jvp rule of each primitive and the transpose rule of each linear one, defined in the files of its family. Those
// of control differentiate a body, and so are in transforms/control.
namespace lamina::detail {

template <PrimitiveStruct P>
using ResultCotangents = std::conditional_t<ControlPrimitive<P>, std::span<const Cotangent>, const Cotangent&>;

#define LAMINA_DECLARE(P, operands, results)                                                        \
  LAMINA_RESULTS_##results(Dual, Duals) jvp_rule(const P& LAMINA_OPERANDS_##operands(Dual, Duals)); \
  void transpose_rule(const P&, ResultCotangents<P> LAMINA_OPERANDS_##operands(Slot, Slots));
LAMINA_PRIMITIVES(LAMINA_DECLARE)
#undef LAMINA_DECLARE

}  // namespace lamina::detail
