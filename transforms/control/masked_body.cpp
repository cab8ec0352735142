#include "transforms/control/masked_body.hpp"

#include "src/graph/loops.hpp"
#include "src/graph/simplify.hpp"

namespace lamina::detail {
namespace {

// How many tensors the operands from `first` to `last` are packed into.
std::size_t packed_count(const Packings& packings, const Inputs& inputs, std::size_t first, std::size_t last) {
  return packed_types(part_of(packings, first, last), part_of(types_of(inputs), first, last)).size();
}

// Whether all that a body computes from finite numbers is finite, overflow aside.
bool has_no_pole(const Graph& body) {
  return std::ranges::all_of(body.nodes, [&](const Node& node) {
    using enum BinaryFn;
    if (node.output_count != 1 || !bodies_of(node.primitive).empty()) return false;
    if (!is_floating(body.type(node.first_output).dtype)) return true;
    if (const auto* op = std::get_if<Unary>(&node.primitive)) return facts_of(op->fn).lipschitz;
    if (applies(node.primitive, Div)) return body.variables[node.inputs[1]].constant.defined();
    if (is_one_of<Binary>(node.primitive)) return applies(node.primitive, Add, Sub, Mul);
    return is_one_of<Fma, Reduce>(node.primitive) || signature_of(node.primitive).linearity >= Linearity::Multilinear;
  });
}

// Whether a scan is seen to end with all-true masks, which it is if they follow from known masks alone and soon fill.
bool fills_masks(const Scan& op, const Packings& results, TensorList operands) {
  constexpr std::int64_t max_followed_steps = 16;
  Flags is_mask;
  for (const Packing& packing : results) {
    is_mask.push_back(false);
    if (packing.has_mask) is_mask.push_back(true);
    if (packing.has_position) is_mask.push_back(false);
  }
  if (count_set(is_mask, op.carries, is_mask.size()) > 0) return false;
  const Graph step = with_outputs(*op.body, flagged(op.body->outputs, is_mask));
  const Flags is_read = used_inputs(step);
  for (std::size_t i = 0; i < operands.size(); ++i) {
    const bool is_followed = i < op.carries ? is_mask[i] : i >= op.carries + op.sequences;
    if (is_read[i] && (!is_followed || is_recorded(operands[i]))) return false;
  }

  is_mask.resize(operands.size());
  bool was_full = false;
  for (std::int64_t taken = 0; taken < std::min(op.length, max_followed_steps); ++taken) {
    const TensorList masks = run(step, operands);
    const bool is_full = std::ranges::all_of(masks, is_known_true);
    if (was_full && is_full) return true;
    was_full = is_full;
    operands = interleave(is_mask, masks, flagged(operands, is_mask, false));
  }
  return false;
}

struct MaskedScan {
  Scan op;
  Packings operands, results;
};

// The position of a basis vector's live element is not that in a row, so sequences and outputs have none.
MaskedScan masked_scan(const Scan& op, const MaskLayer& layer, const Inputs& inputs, Masks masks) {
  Packings packings = packings_of(layer, inputs, masks);
  for (Packing& row : std::span(packings).first(op.carries + op.sequences)) row.has_position = false;
  const Packings stacked(op.body->outputs.size() - op.carries, {.has_value = true});
  const Derived body = settle_carries(packings, op.carries, [&](const Packings& operands, const Packings& forced) {
    return mask_graph(*op.body, operands, chain(forced, stacked), masks);
  });
  return {{body.graph, op.length, packed_count(packings, inputs, 0, op.carries),
           packed_count(packings, inputs, op.carries, op.carries + op.sequences), op.reverse},
          packings,
          body.outputs};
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

// Masks that no step needs, and of which nothing is left at the end, are not worth carrying.
TensorList mask_rule(const Scan& op, const MaskLayer& layer, const Inputs& inputs) {
  MaskedScan masked = masked_scan(op, layer, inputs, Masks::Cross);
  if (std::ranges::any_of(masked.results, &Packing::has_mask) && has_no_pole(*op.body) &&
      fills_masks(masked.op, masked.results, pack(layer, inputs, masked.operands)))
    masked = masked_scan(op, layer, inputs, Masks::Stop);
  return unpack(layer, bind_all(masked.op, pack(layer, inputs, masked.operands)), masked.results);
}

TensorList mask_rule(const While& op, const MaskLayer& layer, const Inputs& inputs) {
  Packings packings = packings_of(layer, inputs, Masks::Cross);
  const Derived body = settle_carries(packings, carries_of(op), [&](const Packings& operands, const Packings& forced) {
    return mask_graph(*op.body, operands, forced, Masks::Cross);
  });
  return unpack(layer, bind_all(While{body.graph, op.max_steps}, pack(layer, inputs, packings)), body.outputs);
}

TensorList mask_rule(const Sweeps& op, const MaskLayer& layer, const Inputs& inputs) {
  Packings packings = packings_of(layer, inputs, Masks::Cross);
  const auto bodies =
      settle_sweeps(op.bodies, packings, [&](const Graph& body, const Packings& operands, const Packings& forced) {
        return mask_graph(body, operands, forced, Masks::Cross);
      });
  const Sweeps masked{graphs_of(bodies), packed_count(packings, inputs, 0, op.carries), op.max_steps};
  return unpack(layer, bind_all(masked, pack(layer, inputs, packings)), bodies[0].outputs);
}

}  // namespace lamina::detail
