#include "transforms/control/masked_body.hpp"

#include <range/v3/view/enumerate.hpp>

namespace lamina::detail {
namespace {

// Masks hold within each step of a loop, and not from one to the next.
template <PrimitiveStruct Loop>
TensorList bind_loop(Loop op, std::size_t carries, const MaskLayer& layer, const Inputs& inputs) {
  Flags flags = mask_flags(layer, inputs, Masks::Stop);
  const Derived body = settle_carries(flags, 2 * carries, [&](const Flags& operands, const Flags& forced) {
    return mask_graph(*op.body, operands, forced, Masks::Stop);
  });
  op.body = body.graph;
  return as_masked(layer, bind_all(op, with_masks(layer, inputs, flags)), body.outputs);
}

}  // namespace

Flags mask_flags(const MaskLayer& layer, const Inputs& tensors, Masks masks) {
  Flags flags;
  for (const Tensor& tensor : tensors) {
    const bool is_tangent = layer.owns(tensor);
    flags.insert(flags.end(), {is_tangent, is_tangent && masks == Masks::Cross && layer.unwrap(tensor).mask.defined()});
  }
  return flags;
}

TensorList with_masks(const MaskLayer& layer, const Inputs& tensors, const Flags& flags) {
  TensorList packed;
  for (const auto& [i, tensor] : ranges::views::enumerate(tensors)) {
    if (!flags[2 * i + 1]) {
      packed.push_back(layer.dense(tensor));
      continue;
    }
    const Masked tangent = layer.unwrap(tensor);
    packed.push_back(tangent.value);
    packed.push_back(tangent.mask_for(0));
  }
  return packed;
}

TensorList as_masked(const MaskLayer& layer, const TensorList& tensors, const Flags& flags) {
  TensorList unpacked;
  const Tensor* next = tensors.data();
  for (std::size_t i = 0; i < flags.size(); i += 2)
    unpacked.push_back(flags[i] ? layer.wrap({*next++, flags[i + 1] ? unless_all_true(*next++) : Tensor()}) : *next++);
  return unpacked;
}

Derived mask_graph(const Graph& graph, const Flags& flags, const Flags& forced, Masks masks) {
  TypeList types;
  for (const auto& [i, input] : ranges::views::enumerate(graph.inputs)) {
    types.push_back(graph.type(input));
    if (flags[2 * i + 1]) types.push_back(with_dtype(graph.type(input), boolean));
  }
  Derived derived;
  derived.graph = make_graph(types, [&](const TensorList& inputs) {
    const MaskLayer layer("jvp");
    const TensorList results = run(graph, as_masked(layer, inputs, flags));
    derived.outputs = either(mask_flags(layer, results, masks), forced);
    return with_masks(layer, results, derived.outputs);
  });
  return derived;
}

TensorList mask_rule(const Scan& op, const MaskLayer& layer, const Inputs& inputs) {
  return bind_loop(op, op.carries, layer, inputs);
}

TensorList mask_rule(const While& op, const MaskLayer& layer, const Inputs& inputs) {
  return bind_loop(op, op.body->outputs.size(), layer, inputs);
}

}  // namespace lamina::detail
