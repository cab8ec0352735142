#include "src/compiler/lowering/lowering.hpp"

#include <map>
#include <range/v3/view/zip.hpp>

#include "src/core/fail.hpp"

namespace lamina::detail::compiler {
namespace {

// Fibres that interleave more finely are quicker to store apart, and to transpose afterwards.
constexpr std::int64_t min_output_row = 16;

// The strides that would make the address's offset grow as `flat` does.
std::optional<Strides> strides_for(const Address& address, const Affine& flat) {
  if (std::ranges::any_of(address.index, &Affine::is_constant)) return none;
  return list_of<Strides>(
      address.index, [&](const Affine& index) { return flat.factor_of(index.terms[0].axis) / index.terms[0].factor; });
}

// The strides must be those of some order of the dims, or elements would overlap.
bool is_dense(const Flow& flow, const Buffer& buffer, const Strides& strides) {
  Axes order = axis_range(0, rank_of(strides));
  std::ranges::sort(order, {}, [&](std::int64_t dim) { return strides[dim]; });
  std::int64_t expected = 1;
  return std::ranges::all_of(order, [&](std::int64_t dim) {
    return strides[dim] == std::exchange(expected, expected * flow.extent(buffer.axes[dim]));
  });
}

// An accumulator is left out, since a compensated sum has a twin with the same strides.
bool has_whole_rows(const Flow& flow, const Address& address, const Strides& strides) {
  const Axes& axes = flow.buffers[address.buffer].axes;
  return !flow.buffer_facts[address.buffer].initial && !axes.empty() && address == address_at(address.buffer, axes) &&
         strides.back() == 1 && flow.extent(axes.back()) >= min_output_row;
}

}  // namespace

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

// If the array is just the whole of an accumulator, or each fibre that of a buffer, those can be the output.
bool Lowering::move_to_output(const Array& array, std::size_t slot) {
  if (const std::optional<Address> address = arrays.row_major_address(array)) {
    Buffer& whole = flow.buffers[address->buffer];
    if (whole.storage == Storage::Shared && whole.allocation == address->buffer &&
        flow.buffer_facts[address->buffer].initial && flow.size_of(whole.axes) == numel_of(shape_of(array->form))) {
      whole = {whole.dtype, whole.axes, Storage::Output, slot, {}, {1}, whole.allocation};
      return true;
    }
  }
  const auto fibres = std::ssize(array->fibres);
  std::map<Id, Buffer> parts;
  auto fibre = array->fibres.begin();
  for_each_fibre(array->form, [&](const Positions& positions) {
    const Item& load = b[*fibre++];
    if (load.instruction.opcode != Opcode::Load || !load.is_leaf()) return;
    const Address& address = flow.address_of(load.instruction);
    const Buffer& buffer = flow.buffers[address.buffer];
    if (buffer.storage != Storage::Shared || buffer.allocation != address.buffer ||
        flow.size_of(buffer.axes) * fibres != numel_of(shape_of(array->form)))
      return;
    Affine start = row_major_index(array->form, positions);
    const std::optional<Strides> strides = strides_for(address, start);
    if (!strides || !(fibres == 1 ? is_dense(flow, buffer, *strides) : has_whole_rows(flow, address, *strides))) return;
    for (const auto& [index, stride] : ranges::views::zip(address.index, *strides)) start.add(index, -stride);
    if (start.is_constant() && (fibres > 1 || start.constant == 0))
      parts[address.buffer] = {buffer.dtype, buffer.axes, Storage::Output, slot, start, *strides, buffer.allocation};
  });
  if (fibres == 0 || std::ssize(parts) != fibres) return false;
  for (const auto& [id, part] : parts) flow.buffers[id] = part;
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
