#pragma once

#include "src/core/lists.hpp"
#include "src/graph/graph.hpp"

namespace lamina::detail {

// The operands of a Scan or of Sweeps, or anything that there is one of for each: types, flags, the inputs of its body.
template <class List>
struct LoopOperands {
  List carries, sequences, invariants;

  List all() const { return chain(carries, sequences, invariants); }
};

template <class List>
LoopOperands<List> grouped(const Scan& op, const List& operands) {
  auto [carries, sequences, invariants] = parts_of(operands, op.carries, op.sequences);
  return {std::move(carries), std::move(sequences), std::move(invariants)};
}

template <class List>
LoopOperands<List> grouped(const Sweeps& op, const List& operands) {
  auto [carries, sequences, invariants] = parts_of(operands, op.carries, op.bodies[0]->outputs.size() - op.carries);
  return {std::move(carries), std::move(sequences), std::move(invariants)};
}

template <class List>
LoopOperands<List> flagged(const LoopOperands<List>& operands, const LoopOperands<Flags>& flags, bool value = true) {
  return {flagged(operands.carries, flags.carries, value), flagged(operands.sequences, flags.sequences, value),
          flagged(operands.invariants, flags.invariants, value)};
}

// A loop with the steps of `op`, for other operands.
template <class List>
Scan with_operands(const Scan& op, const LoopOperands<List>& operands, GraphPtr body) {
  return {std::move(body), op.length, operands.carries.size(), operands.sequences.size(), op.reverse};
}

// What the body takes: one row of each sequence.
inline TypeList step_types(const LoopOperands<TensorList>& operands) {
  TypeList rows = types_of(operands.sequences);
  for (TensorType& row : rows) row.shape = erased(row.shape, 0);
  return chain(types_of(operands.carries), rows, types_of(operands.invariants));
}

inline bool runs_backwards(std::size_t sweep) { return sweep % 2 == 1; }

// How many leading results of a body are its leading inputs at a later step. It is 0 for all but loops.
inline std::size_t carries_of(const While& op) { return op.body->outputs.size(); }
inline std::size_t carries_of(const Sweeps& op) { return op.bodies[0]->outputs.size(); }
inline std::size_t carries_of(const Primitive& primitive) {
  if (const auto* op = std::get_if<Sweeps>(&primitive)) return carries_of(*op);
  if (const auto* op = std::get_if<While>(&primitive)) return carries_of(*op);
  const auto* op = std::get_if<Scan>(&primitive);
  return op != nullptr ? op->carries : 0;
}

}  // namespace lamina::detail
