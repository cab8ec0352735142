// Turns scheduled groups into steps. A value that another group needs is stored, or rematerialised if that is cheaper.
#include <ranges>
#include <unordered_map>

#include "src/compiler/passes/costs.hpp"
#include "src/compiler/passes/list_scheduling.hpp"
#include "src/compiler/passes/passes.hpp"

namespace lamina::detail::compiler {
namespace {

// In the units of cost_of.
constexpr double load_cost = 2;         // Of an operand in memory: the load, and the room that it takes in the cache.
constexpr double broadcast_cost = 0.5;  // Of an operand with fewer axes, which is loaded outside the loop.
constexpr double max_rematerialised_cost =
    5;  // What a store and a load would take. Anything cheaper is rematerialised.
// Sinking may grow a group past its limit, as it saves stores, but not without bound.
constexpr std::size_t max_growth_by_sinking = 2;

class Fuser {
 public:
  Fuser(Flow& flow, const Target& target)
      : flow_(flow),
        target_(target),
        dependences_(flow),
        group_of_(flow.items.size()),
        stored_at_(flow.items.size(), no_id),
        costs_(flow.items.size()) {}

  Block block_of(Id scope) {
    std::vector<Group> groups = list_schedule(flow_, dependences_, scope, target_);
    sink(groups, scope);
    for (const Id id : dependences_.members[scope])
      if (flow_.items[id].is_value()) decide_storage(id);

    Block block;
    Id tile_loop = no_id;
    for (const Group& group : groups) {
      if (group.items.empty()) continue;
      if (group.tile_loop != no_id && group.tile_loop != tile_loop)
        block.push_back({Tiles{.axis = group.tiled,
                               .origin = flow_.add_axis(flow_.extent(group.tiled), 0),
                               .start = {},
                               .body = {},
                               .finish = {}}});
      tile_loop = group.tile_loop;
      Step step = step_of(group);
      (tile_loop == no_id ? block : std::get<Tiles>(block.back().what).body).push_back(std::move(step));
    }
    return block;
  }

 private:
  bool could_join(Id id, Id other) const {
    return flow_.items[other].compound == no_id && flow_.items[other].axes == flow_.items[id].axes;
  }

  // Code sinking: moves each value to the first group that uses it, which shortens its live range.
  void sink(std::vector<Group>& groups, Id scope) {
    std::vector<std::size_t> sizes;
    for (Group& group : groups) {
      for (const Id id : group.items) group_of_[id] = static_cast<Id>(sizes.size());
      sizes.push_back(std::exchange(group.items, {}).size());
    }
    const std::vector<Id>& members = dependences_.members[scope];
    for (const Id id : std::views::reverse(members)) {
      if (!flow_.items[id].is_value()) continue;
      const Id user = std::ranges::min(dependences_.users[id], {}, [&](Id each) { return group_of_[each]; });
      if (!could_join(id, user) ||
          sizes[group_of_[user]] >= max_growth_by_sinking * groups[group_of_[user]].max_items ||
          groups[group_of_[user]].holds_calls != groups[group_of_[id]].holds_calls)
        continue;
      --sizes[group_of_[id]];
      ++sizes[group_of_[id] = group_of_[user]];
    }
    for (const Id id : members) groups[group_of_[id]].items.push_back(id);
  }

  void decide_storage(Id id) {
    const Item& item = flow_.items[id];
    double cost = item.instruction.opcode == Opcode::Load ? max_rematerialised_cost : cost_of(item.instruction);
    for (const Id operand : item.instruction.operands) {
      if (operand == no_id || flow_.items[operand].instruction.opcode == Opcode::Constant) continue;
      const Item& source = flow_.items[operand];
      if (source.axes != item.axes) cost += broadcast_cost;
      else cost += source.is_leaf() || stored_at_[operand] != no_id ? load_cost : costs_[operand];
    }
    costs_[id] = cost;
    const auto needs_it_stored = [&](Id user) {
      return group_of_[user] != group_of_[id] && (cost > max_rematerialised_cost || !could_join(id, user));
    };
    if (std::ranges::none_of(dependences_.users[id], needs_it_stored)) return;
    const Id buffer = flow_.add_buffer({item.instruction.dtype, item.axes}, {.scope = item.scope});
    stored_at_[id] = flow_.add_address(address_at(buffer, item.axes));
  }

  Step step_of(const Group& group) {
    const Item& first = flow_.items[group.items[0]];
    if (first.compound != no_id) {
      Compound& compound = flow_.compounds[first.compound];
      for (std::size_t i = 0; i < compound.scopes.size(); ++i)
        *blocks_of(compound.step)[i] = block_of(compound.scopes[i]);
      return std::move(compound.step);
    }
    Nest nest{first.axes, {}};
    std::unordered_map<Id, Id> positions;
    for (const Id id : group.items) {
      const Id value = positions[id] = compute(id, nest, positions);
      if (stored_at_[id] != no_id)
        nest.code.push_back(Instruction::store(flow_.items[id].instruction.dtype, value, stored_at_[id]));
    }
    return {std::move(nest)};
  }

  // Appends the item's instruction, after those for the operands that the nest lacks, and returns its position.
  Id compute(Id id, Nest& nest, std::unordered_map<Id, Id>& positions) const {
    const auto append = [&](const Instruction& instruction) {
      nest.code.push_back(instruction);
      return static_cast<Id>(nest.code.size() - 1);
    };
    Instruction instruction = flow_.items[id].instruction;
    for (Id& operand : instruction.operands) {
      if (operand == no_id) continue;
      if (!positions.contains(operand)) {
        const Id position =
            stored_at_[operand] == no_id
                ? compute(operand, nest, positions)
                : append(Instruction::load(flow_.items[operand].instruction.dtype, stored_at_[operand]));
        positions[operand] = position;
      }
      operand = positions[operand];
    }
    return append(instruction);
  }

  Flow& flow_;
  const Target& target_;
  DependenceGraph dependences_;
  std::vector<Id> group_of_;
  std::vector<Id> stored_at_;  // An address.
  std::vector<double> costs_;  // Of computing the item from what is in memory.
};

}  // namespace

Schedule fuse(Flow flow, const Target& target) {
  Block steps = Fuser(flow, target).block_of(0);
  return {std::move(flow), std::move(steps)};
}

}  // namespace lamina::detail::compiler
