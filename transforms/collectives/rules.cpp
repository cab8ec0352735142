// The rules of Collective and Tie.
#include "src/dispatch/anchors.hpp"
#include "transforms/control/bodies.hpp"
#include "transforms/mask_layer.hpp"

namespace lamina::detail {
namespace {

// An element of a sum is live if it is on any rank. The mask always goes too, since another rank may have one.
Masked masked_exchange(const Collective& op, const Masked& x) {
  const Tensor value = x.dense();
  const Tensor result = bind(op, value);
  const Tensor mask = bind(op, tied_to(x.mask_for(0), value));
  if (!x.mask.defined() && op.exchange != Exchange::Gather) return {result};
  return {result, unless_all_true(mask), 1, true};
}

}  // namespace

Dual jvp_rule(const Tie& op, const Dual& x, const Dual& anchor) {
  const Tensor value = bind(op, x.primal, anchor.primal);
  if (!is_floating(value.dtype())) return {value, {}};
  return {value, anchor.tangent ? Tangent(bind(op, x.tangent_or_zeros(), *anchor.tangent)) : x.tangent};
}

void transpose_rule(const Tie&, const Cotangent& ct, const Slot& x, const Slot& /*anchor*/) { x.add(ct); }

Batched batch_rule(const Tie& op, std::int64_t size, const Batched& x, const Batched& anchor) {
  return {bind(op, batch_at(x, size, x.axis.value_or(0)), anchor.value), x.axis.value_or(0)};
}

// The layers further out see the operand on every rank, and so must see its tangent.
Duals jvp_rule(const Collective& op, const Duals& operands) {
  const TensorList values = bind_all(op, primals_of(operands));
  if (values.empty()) return {};
  return {Dual{values[0], bind(op, tied_to(*operands[0].tangent, operands[0].primal))}};
}

TensorList mask_rule(const Collective& op, const MaskLayer& layer, const Inputs& inputs) {
  if (op.exchange != Exchange::Compare) return {layer.wrap(masked_exchange(op, layer.unwrap(inputs[0])))};
  return bind_all(op, list_of<TensorList>(inputs, [&](const Tensor& x) { return layer.dense(x); }));
}

void transpose_rule(const Collective& op, std::span<const Cotangent> cts, const Slots& operands) {
  if (op.exchange == Exchange::Compare) return;
  Collective transposed = op;
  if (op.exchange != Exchange::Sum)
    transposed.exchange = op.exchange == Exchange::Gather ? Exchange::SumScatter : Exchange::Gather;
  operands[0].add(masked_exchange(transposed, cts[0]));
}

// The examples go behind the axis of the ranks, wherever each rank has them.
BatchedList batch_rule(const Collective& op, std::int64_t size, const BatchedList& operands) {
  if (op.exchange == Exchange::Compare) return bind_batch_first(op, size, operands);
  const Tensor x = batch_at(operands[0], size, op.exchange == Exchange::SumScatter ? 1 : 0);
  return {Batched{bind(op, x), op.exchange == Exchange::Gather ? 1 : 0}};
}

}  // namespace lamina::detail
