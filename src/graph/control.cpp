// The result types of the primitives that hold graphs, the user's code or a set of ranks.
#include "src/graph/graph.hpp"
#include "src/primitives/user_functions.hpp"

namespace lamina::detail {

TypeList result_type(const Cond& op, const TypeList&) { return output_types(*op.if_true); }
TypeList result_type(const While& op, const TypeList&) { return output_types(*op.body); }
TypeList result_type(const Sweeps& op, const TypeList&) { return output_types(*op.bodies[0]); }
TypeList result_type(const ClosedCall& op, const TypeList&) { return output_types(*op.body); }
TypeList result_type(const CustomCall& op, const TypeList&) { return output_types(*op.function->recorded_value); }

TypeList result_type(const Scan& op, const TypeList&) {
  TypeList types = output_types(*op.body);
  for (TensorType& stacked : std::span(types).subspan(op.carries))
    stacked.shape = inserted(stacked.shape, 0, op.length);
  return types;
}

TypeList result_type(const LinearCall& op, const TypeList& operands) {
  TypeList types = input_types(*op.backward);
  const std::size_t known = operands.size() - op.backward->outputs.size();
  types.resize(types.size() - known);
  return types;
}

TypeList result_type(const Root&, const TypeList& operands) { return {operands[1]}; }

TypeList result_type(const External& op, const TypeList& operands) {
  TypeList types = op.function->results;
  for (TensorType& type : types) type.shape = joined(operands[0].shape, type.shape);
  return types;
}

TypeList result_type(const Collective& op, const TypeList& operands) {
  if (op.exchange == Exchange::Compare) return {};
  TensorType type = operands[0];
  if (op.exchange == Exchange::Gather) type.shape = inserted(type.shape, 0, op.ranks->count);
  if (op.exchange == Exchange::SumScatter) type.shape = erased(type.shape, 0);
  return {type};
}

}  // namespace lamina::detail
