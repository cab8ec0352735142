#include "transforms/control/transposed_body.hpp"

#include <range/v3/view/zip.hpp>

namespace lamina::detail {
namespace {

bool has_mask(Form form) { return form >= Form::Uniform; }

TypeList packed_types(const Forms& forms, const TypeList& types) {
  TypeList packed;
  for (const auto& [form, type] : ranges::views::zip(forms, types)) {
    if (form != Form::Zero) packed.push_back(type);
    if (has_mask(form)) packed.push_back(with_dtype(type, boolean));
  }
  return packed;
}

}  // namespace

Forms forms_of(std::span<const Cotangent> cotangents) {
  Forms forms;
  for (const Cotangent& cotangent : cotangents) {
    if (!cotangent.value.defined()) forms.push_back(Form::Zero);
    else if (!cotangent.mask.defined()) forms.push_back(Form::Dense);
    else forms.push_back(cotangent.is_uniform() ? Form::Uniform : Form::Masked);
  }
  return forms;
}

std::size_t packed_size(const Forms& forms) {
  return forms.size() - std::ranges::count(forms, Form::Zero) + std::ranges::count_if(forms, has_mask);
}

TensorList pack(std::span<const Cotangent> cotangents, const Forms& forms, const TypeList& types) {
  TensorList tensors;
  for (const auto& [ct, form, type] : ranges::views::zip(cotangents, forms, types)) {
    if (form != Form::Zero) tensors.push_back(ct.value.defined() ? ct.value : filled(type, 0));
    if (has_mask(form))
      tensors.push_back(ct.mask.defined() ? ct.mask : filled(with_dtype(type, boolean), ct.value.defined()));
  }
  return tensors;
}

Cotangents unpack(const TensorList& tensors, const Forms& forms) {
  Cotangents cotangents;
  const Tensor* next = tensors.data();
  for (const Form form : forms) {
    Cotangent cotangent{form != Form::Zero ? *next++ : Tensor(), has_mask(form) ? *next++ : Tensor()};
    if (form == Form::Uniform) cotangent.run = cotangent.value.numel();
    cotangents.push_back(std::move(cotangent));
  }
  return cotangents;
}

TransposedBody transpose_body(const Graph& graph, const Flags& linear, const Forms& cotangents, const Forms& shared,
                              Hazard beyond) {
  const TypeList linear_types = flagged(input_types(graph), linear);
  const TypeList known_types = flagged(input_types(graph), linear, false);
  TransposedBody body;
  body.graph = make_graph(chain(known_types, packed_types(cotangents, output_types(graph))), [&](const TensorList& x) {
    const auto [known, packed] = parts_of(x, known_types.size());
    const TensorList inputs = interleave(linear, TensorList(linear_types.size()), known);
    const Cotangents results = transpose_graph(graph, inputs, unpack(packed, cotangents), beyond);
    body.outputs = forms_of(results);
    for (auto&& [form, other] : ranges::views::zip(body.outputs, shared))
      if (form != other) form = std::max({form, other, Form::Uniform});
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
