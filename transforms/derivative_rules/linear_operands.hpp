#pragma once

#include <algorithm>
#include <ranges>

#include "src/core/lists.hpp"
#include "src/graph/graph.hpp"

namespace lamina::detail {

// Whether a primitive is linear in some of its operands together: those at the positions for which `varies` is true.
// It does not look into bodies.
template <PrimitiveStruct P, std::predicate<std::size_t> Varies>
bool is_linear_in([[maybe_unused]] const P& op, std::size_t operands, const Varies& varies) {
  [[maybe_unused]] const auto count_from = [&](std::size_t first) {
    return std::ranges::count_if(std::views::iota(first, operands), varies);
  };
  using enum BinaryFn;
  if constexpr (std::same_as<P, Unary>) return op.fn == UnaryFn::Neg;
  else if constexpr (std::same_as<P, Binary>)
    return op.fn == Add || op.fn == Sub ||
           (varies(0) != varies(1) && (op.fn == Mul || op.fn == (varies(0) ? Div : Gate)));
  else if constexpr (std::same_as<P, Convert>) return is_floating(op.dtype);
  else if constexpr (std::same_as<P, Fma>) return !varies(0) || !varies(1);
  else if constexpr (signature_v<P>.linearity == Linearity::Multilinear) return count_from(0) == 1;
  else if constexpr (std::same_as<P, MatrixExp>) return !varies(0) && count_from(0) == 1;
  else if constexpr (signature_v<P>.linearity == Linearity::InLastOperand)
    return varies(operands - 1) && count_from(0) == 1;
  else if constexpr (OneOf<P, Reduce, Cumulative>) return op.combiner == Combiner::Sum;
  else if constexpr (std::same_as<P, Scatter>) return op.combiner != Combiner::Max;
  else if constexpr (std::same_as<P, LinearCall>) return count_from(op.backward->outputs.size()) == 0;
  else return signature_v<P>.is_transposable();
}

inline bool is_linear_in(const Primitive& primitive, const Flags& varies) {
  const auto is_flagged = [&](std::size_t i) -> bool { return varies[i]; };
  return std::visit([&](const auto& op) { return is_linear_in(op, varies.size(), is_flagged); }, primitive);
}

}  // namespace lamina::detail
