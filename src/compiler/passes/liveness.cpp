#include "src/compiler/passes/passes.hpp"

namespace lamina::detail::compiler {

std::vector<bool> find_needed_items(const Flow& flow, std::vector<Id> items, const std::vector<Id>& buffers) {
  const auto place_of = [&](std::uint64_t address) {
    return flow.buffers[flow.program.addresses[address].buffer].place;
  };
  std::vector<std::vector<Id>> writers(flow.buffers.size());
  for (Id id = 0; id < flow.items.size(); ++id) {
    const Item& item = flow.items[id];
    if (item.compound != no_id)
      for (const Id address : flow.compounds[item.compound].writes) writers[place_of(address)].push_back(id);
    else if (item.instruction.writes()) writers[place_of(item.instruction.payload)].push_back(id);
  }

  std::vector<Id> needed = std::move(items);
  const auto read = [&](Id place) { std::ranges::copy(std::exchange(writers[place], {}), std::back_inserter(needed)); };
  for (const Id buffer : buffers) read(buffer);

  std::vector<bool> live(flow.items.size());
  while (!needed.empty()) {
    const Id id = needed.back();
    needed.pop_back();
    if (id == no_id || live[id]) continue;
    live[id] = true;
    const Item& item = flow.items[id];
    needed.push_back(flow.scopes[item.scope].owner);
    std::ranges::copy(item.instruction.operands, std::back_inserter(needed));
    if (item.compound != no_id)
      for (const Id address : flow.compounds[item.compound].reads) read(place_of(address));
    else if (item.instruction.opcode == Opcode::Load) read(place_of(item.instruction.payload));
  }
  return live;
}

std::vector<bool> find_live_items(const Flow& flow) {
  std::vector<Id> outputs;
  for (Id buffer = 0; buffer < flow.buffers.size(); ++buffer)
    if (flow.program.buffers[buffer].storage == Storage::Output) outputs.push_back(buffer);
  return find_needed_items(flow, flow.effects, outputs);
}

}  // namespace lamina::detail::compiler
