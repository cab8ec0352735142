#include "src/compiler/passes/dependence_graph.hpp"

namespace lamina::detail::compiler {

DependenceGraph::DependenceGraph(const Flow& flow)
    : members(flow.scopes.size()),
      users(flow.items.size()),
      followers(flow.items.size()),
      written(flow.items.size()),
      predecessors(flow.items.size()),
      writers(flow.buffers.size()),
      readers(flow.buffers.size()) {
  const auto seen_from = [&](Id scope, Id item) {
    while (flow.items[item].scope != scope) item = flow.scopes[flow.items[item].scope].owner;
    return item;
  };
  const auto use_of = [&](Id item, std::uint64_t address) {
    const Id outer = seen_from(flow.buffer_facts[flow.addresses[address].buffer].scope, item);
    return BufferUse{outer, outer == item ? static_cast<Id>(address) : no_id};
  };
  const auto read = [&](Id item, std::uint64_t address) {
    readers[flow.addresses[address].buffer].push_back(use_of(item, address));
  };
  const auto write = [&](Id item, std::uint64_t address) {
    const Id buffer = flow.addresses[address].buffer;
    const Id writer = writers[buffer].emplace_back(use_of(item, address)).item;
    written[writer].push_back(buffer);
    if (const Id aliased = flow.buffers[buffer].allocation; aliased != buffer && !flow.buffers[buffer].is_version)
      readers[aliased].push_back({writer, no_id});
  };

  for (Id id = 0; id < flow.items.size(); ++id) {
    const Item& item = flow.items[id];
    if (item.is_leaf()) continue;
    members[item.scope].push_back(id);
    if (item.compound != no_id) {
      for (const Id address : flow.compounds[item.compound].reads) read(id, address);
      for (const Id address : flow.compounds[item.compound].writes) write(id, address);
    } else if (item.instruction.has_address()) {
      if (item.instruction.writes()) write(id, item.instruction.payload);
      else read(id, item.instruction.payload);
    }
    for (const Id operand : item.instruction.operands) {
      if (operand == no_id) continue;
      const Item& source = flow.items[operand];
      if (!source.is_leaf()) ++predecessors[users[operand].emplace_back(seen_from(source.scope, id))];
      else if (source.instruction.opcode == Opcode::Load) read(id, source.instruction.payload);
    }
  }
  for (const auto& [first, second] : flow.orders) ++predecessors[followers[first].emplace_back(second)];
  for (Id buffer = 0; buffer < readers.size(); ++buffer)
    for (const BufferUse& reader : readers[buffer]) predecessors[reader.item] += writers[buffer].empty() ? 0 : 1;
}

bool DependenceGraph::reads_same_tile(const Flow& flow, Id buffer, const BufferUse& reader, Axis axis) const {
  const auto dim_of = [&](const BufferUse& use) {
    return use.address == no_id ? none : dim_along(flow.addresses[use.address], axis);
  };
  const std::optional<std::int64_t> dim = dim_of(reader);
  return dim && std::ranges::all_of(writers[buffer], [&](const BufferUse& writer) { return dim_of(writer) == dim; });
}

}  // namespace lamina::detail::compiler
