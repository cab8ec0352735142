#include "transforms/control/transposed_body.hpp"

#include <range/v3/view/zip.hpp>

namespace lamina::detail {
namespace {

bool has_mask(Packing packing) { return packing >= Packing::Uniform; }

TypeList packed_types(const Packings& packings, const TypeList& types) {
  TypeList packed;
  for (const auto& [packing, type] : ranges::views::zip(packings, types)) {
    if (packing != Packing::Zero) packed.push_back(type);
    if (has_mask(packing)) packed.push_back(with_dtype(type, boolean));
  }
  return packed;
}

}  // namespace

Packings packings_of(std::span<const Cotangent> cotangents) {
  Packings packings;
  for (const Cotangent& cotangent : cotangents) {
    if (!cotangent.value.defined()) packings.push_back(Packing::Zero);
    else if (!cotangent.mask.defined()) packings.push_back(Packing::Dense);
    else packings.push_back(cotangent.is_uniform() ? Packing::Uniform : Packing::Masked);
  }
  return packings;
}

std::size_t packed_size(const Packings& packings) {
  return packings.size() - std::ranges::count(packings, Packing::Zero) + std::ranges::count_if(packings, has_mask);
}

TensorList pack(std::span<const Cotangent> cotangents, const Packings& packings, const TypeList& types) {
  TensorList tensors;
  for (const auto& [ct, packing, type] : ranges::views::zip(cotangents, packings, types)) {
    if (packing != Packing::Zero) tensors.push_back(ct.value.defined() ? ct.value : filled(type, 0));
    if (has_mask(packing))
      tensors.push_back(ct.mask.defined() ? ct.mask : filled(with_dtype(type, boolean), ct.value.defined()));
  }
  return tensors;
}

Cotangents unpack(const TensorList& tensors, const Packings& packings) {
  Cotangents cotangents;
  const Tensor* next = tensors.data();
  for (const Packing packing : packings) {
    Cotangent cotangent{packing != Packing::Zero ? *next++ : Tensor(), has_mask(packing) ? *next++ : Tensor()};
    if (packing == Packing::Uniform) cotangent.run = cotangent.value.numel();
    cotangents.push_back(std::move(cotangent));
  }
  return cotangents;
}

TransposedBody transpose_body(const Graph& graph, const Flags& linear, const Packings& cotangents,
                              const Packings& shared, Hazard beyond) {
  const TypeList linear_types = flagged(input_types(graph), linear);
  const TypeList known_types = flagged(input_types(graph), linear, false);
  TransposedBody body;
  body.graph = make_graph(chain(known_types, packed_types(cotangents, output_types(graph))), [&](const TensorList& x) {
    const auto [known, packed] = parts_of(x, known_types.size());
    const TensorList inputs = interleave(linear, TensorList(linear_types.size()), known);
    const Cotangents results = transpose_graph(graph, inputs, unpack(packed, cotangents), beyond);
    body.outputs = packings_of(results);
    for (auto&& [packing, other] : ranges::views::zip(body.outputs, shared))
      if (packing != other) packing = std::max({packing, other, Packing::Uniform});
    return pack(results, body.outputs, linear_types);
  });
  return body;
}

Flags linear_flags(const Slots& operands) {
  Flags flags;
  for (const Slot& operand : operands) flags.push_back(operand.is_linear());
  return flags;
}

TensorList known_values(const Slots& operands, const Flags& linear) {
  TensorList values;
  for (const Slot& operand : flagged(operands, linear, false)) values.push_back(operand.value());
  return values;
}

void add_to_linear(const Slots& operands, const Flags& linear, const Cotangents& cotangents) {
  const Slots slots = flagged(operands, linear);
  for (const auto& [slot, cotangent] : ranges::views::zip(slots, cotangents)) slot.add(cotangent);
}

}  // namespace lamina::detail
