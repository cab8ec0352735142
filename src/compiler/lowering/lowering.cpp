#include "src/compiler/lowering/lowering.hpp"

#include <range/v3/view/zip.hpp>

#include "src/core/fail.hpp"

namespace lamina::detail::compiler {

ArrayList Lowering::run(const Graph& graph, const Forms& forms, const ArrayList& inputs) {
  ArrayList values(graph.variables.size());
  for (const auto& [var, input] : ranges::views::zip(graph.inputs, inputs)) values[var] = input;
  const auto values_of = [&](const auto& vars) {
    ArrayList list;
    for (const Var var : vars) {
      const Tensor& constant = graph.variables[var].constant;
      if (!values[var]) values[var] = arrays.constant(target.is_gpu() ? target.download(constant) : constant);
      list.push_back(values[var]);
    }
    return list;
  };
  Versions::Frame frame{graph, values, b.scope, versions.frame};
  const ScopedValue<Versions::Frame*> innermost(versions.frame, &frame);
  for (const Node& node : graph.nodes) {
    frame.node = &node;
    const Operation operation{graph, forms, node, values_of(node.inputs)};
    const auto lower_or_call = [&]<class P>([[maybe_unused]] const P& op) {
      if constexpr (Gufunc<P> && !requires { requires P::has_lowering; }) return call(operation);
      else return this->lower(op, operation);
    };
    std::ranges::copy(std::visit(lower_or_call, node.primitive), values.begin() + node.first_output);
  }
  return values_of(graph.outputs);
}

void Lowering::program(const Graph& graph, const Forms& forms) {
  ArrayList inputs;
  for (const Var input : graph.inputs) {
    const TensorType& type = graph.type(input);
    inputs.push_back(arrays.view(arrays.allocate_row_major(type, Storage::Input, inputs.size()), type.shape));
  }
  const ArrayList outputs = run(graph, forms, inputs);
  for (std::size_t slot = 0; slot < outputs.size(); ++slot) {
    if (move_to_output(outputs[slot], slot)) continue;
    const TensorType& type = graph.type(graph.outputs[slot]);
    const Array destination = arrays.view(arrays.allocate_row_major(type, Storage::Output, slot), type.shape);
    arrays.copy(outputs[slot], forms.variables[graph.outputs[slot]], destination);
  }
}

// If the array is just the whole of a buffer, that buffer can be the output.
bool Lowering::move_to_output(const Array& array, std::size_t slot) {
  if (array->fibres.size() != 1) return false;
  const Item& load = b[array->fibres[0]];
  if (load.instruction.opcode != Opcode::Load || !load.is_leaf()) return false;
  const Address& address = flow.address_of(load.instruction);
  Buffer& buffer = flow.buffers[address.buffer];
  if (buffer.storage != Storage::Shared || buffer.allocation != address.buffer ||
      flow.size_of(buffer.axes) != numel_of(shape_of(array->form)))
    return false;

  Affine flat;
  for_each_fibre(array->form, [&](const Positions& positions) { flat = row_major_index(array->form, positions); });
  Strides strides;
  Affine offset;
  for (const Affine& index : address.index) {
    if (index.is_constant()) return false;
    strides.push_back(flat.factor_of(index.terms[0].axis) / index.terms[0].factor);
    offset.add(index, strides.back());
  }
  // The strides must be those of some order of the dims, or elements would overlap.
  Axes order = axis_range(0, rank_of(strides));
  std::ranges::sort(order, {}, [&](std::int64_t dim) { return strides[dim]; });
  std::int64_t expected = 1;
  for (const std::int64_t dim : order)
    if (strides[dim] != std::exchange(expected, expected * flow.extent(buffer.axes[dim]))) return false;
  if (offset != flat) return false;
  buffer = {buffer.dtype, buffer.axes, Storage::Output, slot, {}, strides, buffer.allocation};
  return true;
}

ArrayList Lowering::call(const Operation& at) {
  Call step{at.node.primitive, {}, {}, {}};
  Compound compound{};
  for (const auto& [var, input] : ranges::views::zip(at.node.inputs, at.inputs)) {
    step.operand_types.push_back(at.graph.type(var));
    compound.reads.push_back(b.intern(step.operands.emplace_back(arrays.make_row_major(input))));
  }
  ArrayList results;
  for (Var i = 0; i < at.node.output_count; ++i) {
    const TensorType& type = at.graph.type(at.node.first_output + i);
    const Id buffer = arrays.allocate_row_major(type);
    compound.writes.push_back(b.intern(step.results.emplace_back(Address{buffer, {{}}})));
    results.push_back(arrays.view(buffer, type.shape));
  }
  compound.step = {std::move(step)};
  finish(std::move(compound), effects_of(at.node.primitive));
  return results;
}

Flow lower(const Graph& graph, const ChosenForms& chosen, const Target& target) {
  Flow flow;
  for (const auto [extent, log_stride] : ranges::views::zip(chosen.extents, chosen.log_strides))
    flow.add_axis(extent, log_stride);
  Lowering(flow, target, chosen.spares_code).program(graph, chosen.forms);
  return flow;
}

}  // namespace lamina::detail::compiler
