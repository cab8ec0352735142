#pragma once

#include "transforms/derivative_rules/cotangent.hpp"
#include "transforms/derivative_rules/dual.hpp"

// The jvp rule of each primitive that apply_jvp_rule does not derive, and the transpose rule of each linear one,
// defined in the files of its family. Those of control differentiate a body, and so are in transforms/control.
namespace lamina::detail {

template <PrimitiveStruct P>
using ResultCotangents = std::conditional_t<ControlPrimitive<P>, std::span<const Cotangent>, const Cotangent&>;

#define LAMINA_DECLARE(P, name, operands, results, ...)                                             \
  LAMINA_RESULTS_##results(Dual, Duals) jvp_rule(const P& LAMINA_OPERANDS_##operands(Dual, Duals)); \
  void transpose_rule(const P&, ResultCotangents<P> LAMINA_OPERANDS_##operands(Slot, Slots));
LAMINA_PRIMITIVES(LAMINA_DECLARE)
#undef LAMINA_DECLARE

// What a linear primitive takes for an operand, to give its tangent. An index or a condition stays as it is.
inline const Tensor& linear_operand(const Dual& x, Tensor&& zeros = {}) {
  if (x.tangent) return *x.tangent;
  return is_floating(x.primal.dtype()) ? zeros = x.tangent_or_zeros() : x.primal;
}

template <PrimitiveStruct P, class... Operands>
[[gnu::always_inline]] inline auto apply_jvp_rule(const P& op, const Operands&... operands) {
  constexpr Signature row = signature_v<P>;
  if constexpr (row.arity != variadic && row.linearity == Linearity::Constant)
    return Dual{bind(op, operands.primal...), {}};
  else if constexpr (row.arity != variadic && row.linearity >= Linearity::Linear)
    return Dual{bind(op, operands.primal...), bind(op, linear_operand(operands)...)};
  else return jvp_rule(op, operands...);
}

}  // namespace lamina::detail
