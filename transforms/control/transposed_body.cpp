#include "transforms/control/transposed_body.hpp"

namespace lamina::detail {
namespace {

bool has_mask(Form form) { return form >= Form::Uniform; }

TypeList packed_types(const Forms& forms, const TypeList& types) {
  TypeList packed;
  for (std::size_t i = 0; i < forms.size(); ++i) {
    if (forms[i] != Form::Zero) packed.push_back(types[i]);
    if (has_mask(forms[i])) packed.push_back(with_dtype(types[i], boolean));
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
  for (std::size_t i = 0; i < forms.size(); ++i) {
    const Tensor& value = cotangents[i].value;
    const Tensor& mask = cotangents[i].mask;
    if (forms[i] != Form::Zero) tensors.push_back(value.defined() ? value : filled(types[i], 0));
    if (has_mask(forms[i]))
      tensors.push_back(mask.defined() ? mask : filled(with_dtype(types[i], boolean), value.defined()));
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

TransposedBody transpose_body(const Graph& graph, const Flags& linear, const Forms& cotangents, const Forms& shared) {
  const TypeList linear_types = flagged(input_types(graph), linear);
  const TypeList known_types = flagged(input_types(graph), linear, false);
  TransposedBody body;
  body.graph = make_graph(chain(known_types, packed_types(cotangents, output_types(graph))), [&](const TensorList& x) {
    const TensorList inputs = interleave(linear, TensorList(linear_types.size()), part_of(x, 0, known_types.size()));
    const Cotangents results = transpose_graph(graph, inputs, unpack(part_of(x, known_types.size()), cotangents));
    body.outputs = forms_of(results);
    for (std::size_t i = 0; i < shared.size(); ++i)
      if (body.outputs[i] != shared[i]) body.outputs[i] = std::max({body.outputs[i], shared[i], Form::Uniform});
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
  for (std::size_t i = 0; i < slots.size(); ++i) slots[i].add(cotangents[i]);
}

}  // namespace lamina::detail
