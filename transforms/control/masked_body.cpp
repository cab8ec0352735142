#include "transforms/control/masked_body.hpp"

#include "src/graph/loops.hpp"

namespace lamina::detail {
namespace {

// How many tensors the operands from `first` to `last` are packed into.
std::size_t packed_count(const Packings& packings, const Inputs& inputs, std::size_t first, std::size_t last) {
  return packed_types(part_of(packings, first, last), part_of(types_of(inputs), first, last)).size();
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

// Masks hold within each step of a loop, and cross only one that carries nothing, as over chunks.
// The position of a basis vector's live element is not that in a row, so sequences and outputs have none.
TensorList mask_rule(const Scan& op, const MaskLayer& layer, const Inputs& inputs) {
  const Masks masks = op.carries == 0 ? Masks::Cross : Masks::Stop;
  Packings packings = packings_of(layer, inputs, masks);
  for (Packing& sequence : std::span(packings).subspan(op.carries, op.sequences)) sequence.has_position = false;
  const Packings stacked(op.body->outputs.size() - op.carries, {.has_value = true});
  const Derived body = settle_carries(packings, op.carries, [&](const Packings& operands, const Packings& forced) {
    return mask_graph(*op.body, operands, chain(forced, stacked), masks);
  });
  const Scan masked{body.graph, op.length, packed_count(packings, inputs, 0, op.carries),
                    packed_count(packings, inputs, op.carries, op.carries + op.sequences), op.reverse};
  return unpack(layer, bind_all(masked, pack(layer, inputs, packings)), body.outputs);
}

TensorList mask_rule(const While& op, const MaskLayer& layer, const Inputs& inputs) {
  Packings packings = packings_of(layer, inputs, Masks::Stop);
  const Derived body = settle_carries(packings, carries_of(op), [&](const Packings& operands, const Packings& forced) {
    return mask_graph(*op.body, operands, forced, Masks::Stop);
  });
  return unpack(layer, bind_all(While{body.graph, op.max_steps}, pack(layer, inputs, packings)), body.outputs);
}

TensorList mask_rule(const Sweeps& op, const MaskLayer& layer, const Inputs& inputs) {
  Packings packings = packings_of(layer, inputs, Masks::Stop);
  const auto bodies =
      settle_sweeps(op.bodies, packings, [&](const Graph& body, const Packings& operands, const Packings& forced) {
        return mask_graph(body, operands, forced, Masks::Stop);
      });
  const Sweeps masked{graphs_of(bodies), op.carries, op.max_steps};
  return unpack(layer, bind_all(masked, pack(layer, inputs, packings)), bodies[0].outputs);
}

}  // namespace lamina::detail
