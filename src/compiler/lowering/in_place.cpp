#include "src/compiler/lowering/in_place.hpp"

#include <range/v3/view/zip.hpp>
#include <set>

#include "src/graph/updates.hpp"

namespace lamina::detail::compiler {

// The items that load from a version, or use a value that does.
class Versions::Readers {
 public:
  Readers(const Flow& flow, Id version, Id first) : first_(first) {
    const auto is_in_version = [&](std::uint64_t address) { return flow.addresses[address].buffer == version; };
    for (const Item& item : std::span(flow.items).subspan(first)) {
      const Instruction& instruction = item.instruction;
      reads_.push_back(item.compound != no_id
                           ? std::ranges::any_of(flow.compounds[item.compound].reads, is_in_version)
                           : (instruction.opcode == Opcode::Load && is_in_version(instruction.payload)) ||
                                 std::ranges::any_of(instruction.operands, [&](Id operand) { return has(operand); }));
    }
  }

  bool has(Id item) const { return item >= first_ && item - first_ < reads_.size() && reads_[item - first_]; }

 private:
  Id first_;
  std::vector<bool> reads_;
};

Id Versions::noted(Id version, std::optional<Id> writer) {
  first_items_[version] = writer.value_or(static_cast<Id>(b_.flow.items.size()));
  return latest_[b_.flow.buffers[version].allocation] = version;
}

Id Versions::add(Id version, std::optional<Id> writer) {
  Buffer next = b_.flow.buffers[version];
  next.is_version = true;
  return noted(b_.flow.add_buffer(std::move(next), {.scope = b_.scope}), writer);
}

std::optional<Id> Versions::held_in(const Array& array) const {
  const std::optional<Address> address = first_items_.empty() ? none : arrays_.row_major_address(array);
  if (!address || !first_items_.contains(address->buffer) || b_.flow.buffer_facts[address->buffer].scope != b_.scope ||
      b_.flow.size_of(b_.flow.buffers[address->buffer].axes) != numel_of(shape_of(array->form)))
    return none;
  return address->buffer;
}

Id Versions::claim(ArrayList& operands, std::size_t table) {
  const Array array = std::exchange(operands[table], nullptr);
  if (const std::optional<Id> version = held_in(array)) {
    release(*version, operands);
    return *version;
  }
  const Shape shape = shape_of(array->form);
  const Id copy = noted(arrays_.allocate_row_major({shape, array->dtype, cpu}));
  arrays_.copy(array, array->form, arrays_.view(copy, shape));
  return copy;
}

void Versions::release(Id version, ArrayList& operands) {
  const Readers readers(b_.flow, version, first_items_.at(version));
  const auto reads = [&](Id fibre) { return readers.has(fibre); };
  const auto detach = [&](Array& array) {
    if (!array || std::ranges::none_of(array->fibres, reads)) return;
    ArrayData stored{array->form, array->dtype, array->fibres};
    for (Id& fibre : stored.fibres)
      if (reads(fibre)) fibre = arrays_.stored_copy(fibre);
    array = std::make_shared<ArrayData>(std::move(stored));
  };
  std::ranges::for_each(operands, detach);
  for (Frame* each = frame; each != nullptr && each->scope == b_.scope; each = each->outer) {
    const Graph& graph = each->graph;
    if (each->last_uses.empty()) {
      each->last_uses.resize(graph.variables.size(), graph.nodes.data());
      for (const Node& node : graph.nodes)
        for (const Var input : node.inputs) each->last_uses[input] = &node;
      for (const Var output : graph.outputs) each->last_uses[output] = graph.nodes.data() + graph.nodes.size();
    }
    for (auto&& [value, last_use] : ranges::views::zip(each->values, each->last_uses))
      if (last_use > each->node) detach(value);
  }
}

void Versions::order(Id version, Id next) {
  Flow& flow = b_.flow;
  const auto writes = [&](const Item& item, Id buffer) {
    const auto is_in_buffer = [&](std::uint64_t address) { return flow.addresses[address].buffer == buffer; };
    return item.compound != no_id ? std::ranges::any_of(flow.compounds[item.compound].writes, is_in_buffer)
                                  : item.instruction.writes() && is_in_buffer(item.instruction.payload);
  };
  const Readers readers(flow, version, first_items_.at(version));
  std::set<Id> uses;
  for (Id id = first_items_.at(version); id < flow.items.size(); ++id) {
    const Item& item = flow.items[id];
    if (writes(item, next)) {
      for (const Id use : uses) flow.orders.emplace_back(use, id);
    } else if (!item.is_value() && (readers.has(id) || writes(item, version))) {
      Id use = id;
      while (flow.items[use].scope != b_.scope) use = flow.scopes[flow.items[use].scope].owner;
      uses.insert(use);
    }
  }
}

UpdatedTables::UpdatedTables(Versions& versions, Builder& builder, Arrays& arrays, const Node& node, ArrayList operands)
    : versions_(versions), b_(builder), arrays_(arrays), operands_(std::move(operands)) {
  for (std::size_t result = 0; result < node.output_count; ++result) {
    const std::optional<std::size_t> operand = updated_operand(node.primitive, result);
    if (!operand || !operands_[*operand]) continue;
    Shape shape = shape_of(operands_[*operand]->form);
    tables_.push_back({*operand, result, std::move(shape), versions_.claim(operands_, *operand)});
  }
}

bool UpdatedTables::has(std::size_t result) const {
  return std::ranges::find(tables_, result, &Table::result) != tables_.end();
}

ArrayList UpdatedTables::enter(ArrayList inputs) {
  const std::size_t predicates = operands_.size() - inputs.size();
  for (const Table& table : tables_)
    inputs[table.operand - predicates] = arrays_.view(versions_.add(table.before), table.shape);
  return inputs;
}

void UpdatedTables::leave(const ArrayList& outputs) {
  auto elsewhere = list_of<ArrayList>(tables_, [&](const Table& table) {
    const Array& output = outputs[table.result];
    return versions_.held_in(output) == versions_.latest(table.before) ? nullptr : output;
  });
  for (auto&& [table, output] : ranges::views::zip(tables_, elsewhere)) {
    if (!output) continue;
    const Id last = versions_.latest(table.before);
    versions_.release(last, elsewhere);
    const Id next = versions_.add(last);
    arrays_.copy(output, output->form, arrays_.view(next, shape_of(output->form)));
    versions_.order(last, next);
    output = nullptr;
  }
}

ArrayList UpdatedTables::finish(Id compound, ArrayList results, const Graph& body) {
  for (const Table& table : tables_) {
    const Id after = versions_.add(table.before, compound);
    const Id address = b_.intern({after, {{}}});
    b_.flow.compounds[b_[compound].compound].writes.push_back(address);
    versions_.order(table.before, after);
    results[table.result] = arrays_.view(after, body.type(body.outputs[table.result]).shape);
  }
  return results;
}

}  // namespace lamina::detail::compiler
