#include "transforms/control/masked_body.hpp"

namespace lamina::detail {
namespace {

// Masks hold within each step of a loop, and not from one to the next.
template <PrimitiveStruct Loop>
TensorList bind_loop(Loop op, std::size_t carries, const MaskLayer& layer, const Inputs& inputs) {
  Packings packings = packings_of(layer, inputs, Masks::Stop);
  const Derived body = settle_carries(packings, carries, [&](const Packings& operands, const Packings& forced) {
    return mask_graph(*op.body, operands, forced, Masks::Stop);
  });
  op.body = body.graph;
  return unpack(layer, bind_all(op, pack(layer, inputs, packings)), body.outputs);
}

}  // namespace

Packings packings_of(const MaskLayer& layer, const Inputs& tensors, Masks masks) {
  return list_of<Packings>(tensors, [&](const Tensor& tensor) {
    const Masked crossing = masks == Masks::Cross && layer.owns(tensor) ? layer.unwrap(tensor) : Masked{tensor};
    return Packing{true, crossing.mask.defined(), crossing.position.defined(),
                   true, layer.owns(tensor),      crossing.is_dense()};
  });
}

TensorList pack(const MaskLayer& layer, const Inputs& tensors, const Packings& packings) {
  std::vector<Masked> list;
  for (const Tensor& x : tensors) list.push_back(packings[list.size()].is_tangent ? layer.unwrap(x) : Masked{x});
  return pack(list, packings, types_of(tensors));
}

TensorList unpack(const MaskLayer& layer, const TensorList& tensors, const Packings& packings) {
  TensorList unpacked;
  for (Masked& x : unpack(tensors, packings)) {
    if (x.mask.defined()) x.mask = unless_all_true(x.mask);
    unpacked.push_back(packings[unpacked.size()].is_tangent ? layer.wrap(x) : x.value);
  }
  return unpacked;
}

Derived<Packings> mask_graph(const Graph& graph, const Packings& packings, const Packings& forced, Masks masks) {
  Derived<Packings> derived;
  derived.graph = make_graph(packed_types(packings, input_types(graph)), [&](const TensorList& inputs) {
    const MaskLayer layer("jvp");
    const TensorList results = run(graph, unpack(layer, inputs, packings));
    derived.outputs = either(packings_of(layer, results, masks), forced);
    return pack(layer, results, derived.outputs);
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
