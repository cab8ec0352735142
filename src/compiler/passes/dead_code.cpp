
#include "src/compiler/passes/passes.hpp"
#include "src/compiler/passes/slices.hpp"

namespace lamina::detail::compiler {
namespace {

// A stable topological sort: the new id of each live item, if every one waits until its operands have theirs.
std::vector<Id> ids_after_operands(const std::vector<Item>& items, const std::vector<bool>& live) {
  std::vector<Id> ids(items.size(), no_id);
  std::unordered_multimap<Id, Id> waiting_for;
  Id next = 0;
  std::vector<Id> ready;
  for (Id first = 0; first < items.size(); ++first) {
    if (!live[first]) continue;
    for (ready.push_back(first); !ready.empty();) {
      const Id id = ready.back();
      ready.pop_back();
      const auto& operands = items[id].instruction.operands;
      const auto* missing =
          std::ranges::find_if(operands, [&](Id each) { return each != no_id && ids[each] == no_id; });
      if (missing != operands.end()) {
        waiting_for.emplace(*missing, id);
        continue;
      }
      ids[id] = next++;
      for (auto [waiter, end] = waiting_for.equal_range(id); waiter != end; ++waiter) ready.push_back(waiter->second);
    }
  }
  return ids;
}

}  // namespace

std::vector<bool> backward_slice(const Flow& flow, std::vector<Id> items, const std::vector<Id>& buffers) {
  const auto allocation_of = [&](std::uint64_t address) {
    return flow.buffers[flow.addresses[address].buffer].allocation;
  };
  std::vector<std::vector<Id>> writers(flow.buffers.size());
  for (Id id = 0; id < flow.items.size(); ++id) {
    const Item& item = flow.items[id];
    if (item.compound != no_id)
      for (const Id address : flow.compounds[item.compound].writes) writers[allocation_of(address)].push_back(id);
    else if (item.instruction.writes()) writers[allocation_of(item.instruction.payload)].push_back(id);
  }

  std::vector<Id> needed = std::move(items);
  const auto read = [&](Id allocation) {
    std::ranges::copy(std::exchange(writers[allocation], {}), std::back_inserter(needed));
  };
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
      for (const Id address : flow.compounds[item.compound].reads) read(allocation_of(address));
    else if (item.instruction.opcode == Opcode::Load) read(allocation_of(item.instruction.payload));
  }
  return live;
}

Flow keep_items(Flow flow, const std::vector<bool>& live) {
  const std::vector<Id> ids = ids_after_operands(flow.items, live);
  return renumber_items(std::move(flow), ids);
}

Flow renumber_items(Flow flow, const std::vector<Id>& ids) {
  const auto renumber = [&](Id& id) { id = id == no_id ? no_id : ids[id]; };
  const auto is_dropped = [&](Id id) { return ids[id] == no_id; };
  std::vector<Item> items(ids.size() - std::ranges::count(ids, no_id));
  for (Id id = 0; id < ids.size(); ++id) {
    if (is_dropped(id)) continue;
    std::ranges::for_each(flow.items[id].instruction.operands, renumber);
    items[ids[id]] = std::move(flow.items[id]);
  }
  flow.items = std::move(items);
  std::erase_if(flow.effects, is_dropped);
  std::ranges::for_each(flow.effects, renumber);
  for (Scope& scope : flow.scopes) renumber(scope.owner);
  std::erase_if(flow.orders, [&](const auto& order) { return is_dropped(order.first) || is_dropped(order.second); });
  for (auto& [first, second] : flow.orders) renumber(first), renumber(second);
  return flow;
}

Flow eliminate_dead_code(Flow flow) {
  std::vector<Id> outputs;
  for (Id buffer = 0; buffer < flow.buffers.size(); ++buffer)
    if (flow.buffers[buffer].storage == Storage::Output) outputs.push_back(buffer);
  const std::vector<bool> live = backward_slice(flow, flow.effects, outputs);
  return keep_items(std::move(flow), live);
}

}  // namespace lamina::detail::compiler
