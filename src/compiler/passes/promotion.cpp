// A Loop takes each step at all positions, through memory. Where the positions are independent it goes inside the loops
// over them instead, as one nest for each set of axes that its results have (loop distribution). What has fewer axes,
// such as a counter, is computed again in each nest that needs it. The nests are compounds, which fusion puts in tiles.
#include <cmath>
#include <set>

#include "src/compiler/passes/carries.hpp"
#include "src/compiler/passes/costs.hpp"
#include "src/compiler/passes/list_scheduling.hpp"
#include "src/compiler/passes/passes.hpp"
#include "src/compiler/passes/slices.hpp"
#include "src/core/dtypes.hpp"

namespace lamina::detail::compiler {
namespace {

// In the units of cost_of, besides the load or store itself.
constexpr double carry_traffic_cost = 1;  // Of a carry in memory.
constexpr double row_jump_cost = 2;       // Of going down the columns of the caller's array, and not along its rows.
// Tiles and threads gain more than a count of instructions shows, so the nests may cost this much more than the loop.
constexpr double max_cost_growth = 1.1;

// The backward slice, across steps, of the results and effects that have one set of axes.
struct LoopSlice {
  std::vector<Id> results;          // Carries.
  std::set<Id> carries{}, items{};  // The latter are those of the body, but for the loads of carries.
};

class CarryPromoter {
 public:
  CarryPromoter(Flow& flow, const Target& target)
      : flow_(flow), target_(target), index_(flow), is_dropped_(flow.items.size()), followers_(flow.items.size()) {}

  // Returns the new number of each item.
  std::vector<Id> run() && {
    const auto count = static_cast<Id>(flow_.items.size());
    for (Id id = 0; id < count; ++id) {
      const std::optional<Recurrences> recurrences = find_recurrences(flow_, index_, id);
      if (!recurrences) continue;
      const Loop loop = std::get<Loop>(flow_.compounds[flow_.items[id].compound].step.what);
      const Slices slices = slices_of(*recurrences);
      if (!slices.empty() && pays(loop, *recurrences, slices)) replace(id, loop, *recurrences, slices);
    }
    std::vector<Id> ids(flow_.items.size(), no_id);
    for (Id id = 0, next = 0; id < count; ++id) {
      if (!is_dropped_[id]) ids[id] = next++;
      for (const Id added : followers_[id]) ids[added] = next++;
    }
    return ids;
  }

 private:
  using Slices = std::map<std::vector<Axis>, LoopSlice>;  // By axes, so that with the checks is first.

  Slices slices_of(const Recurrences& loop) const {
    Slices slices;
    for (const auto& [name, carry] : loop.carries)
      if (!index_.readers[carry.result].empty()) slices[carry.axes].results.push_back(name);
    for (const Id id : loop.effects) slices[flow_.items[id].axes].items.insert(id);
    for (auto& [axes, slice] : slices) {
      std::vector<Id> needed;
      const auto add_carry = [&, &carries = slice.carries](Id name) {
        if (carries.insert(name).second) needed.push_back(loop.carries.at(name).next);
      };
      const auto add_operands = [&](Id id) {
        std::ranges::copy(flow_.items[id].instruction.operands, std::back_inserter(needed));
      };
      std::ranges::for_each(slice.results, add_carry);
      std::ranges::for_each(slice.items, add_operands);
      if (loop.condition != no_id) add_carry(loop.condition);
      while (!needed.empty()) {
        const Id id = needed.back();
        needed.pop_back();
        if (id == no_id || flow_.items[id].scope != loop.body) continue;
        if (loop.loads.contains(id)) add_carry(loop.loads.at(id));
        else if (slice.items.insert(id).second) add_operands(id);
      }
    }
    return slices;
  }

  // Counts the vector instructions of a step. On a GPU the launches of each step outweigh them.
  bool pays(const Loop& loop, const Recurrences& recurrences, const Slices& slices) const {
    const auto lanes = std::max<double>(static_cast<double>(target_.vector_bytes) / sizeof(double), 1);
    const auto vectors = [&](const Axes& axes) { return std::ceil(static_cast<double>(flow_.size_of(axes)) / lanes); };
    double before = 0;
    for (const Id id : index_.members[recurrences.body])
      before += vectors(flow_.items[id].axes) * cost_of(flow_.items[id].instruction);
    for (const auto& [name, carry] : recurrences.carries) before += vectors(carry.axes) * carry_traffic_cost;
    double after = 0;
    for (const auto& [axes, slice] : slices) {
      if (slice.items.size() > max_group_items) return false;
      for (const Id id : slice.items)
        after += vectors(Axes(axes)) *
                 (cost_of(flow_.items[id].instruction) + (jumps_rows(flow_.items[id], loop.step) ? row_jump_cost : 0));
    }
    return target_.is_gpu() || after <= max_cost_growth * before;
  }

  bool jumps_rows(const Item& item, Axis step) const {
    if (!item.instruction.has_address()) return false;
    if (!flow_.buffers[flow_.address_of(item.instruction).buffer].is_laid_out()) return false;
    const Affine offset = flow_.locate(item.instruction).offset;
    const auto stride = [&](Axis axis) { return std::abs(offset.factor_of(axis)); };
    return stride(step) * element_bytes(item.instruction.dtype) >= conflict_bytes &&
           std::ranges::any_of(item.axes, [&](Axis axis) { return stride(axis) != 0 && stride(axis) < stride(step); });
  }

  void replace(Id item, const Loop& loop, const Recurrences& recurrences, const Slices& slices) {
    // Each result stays in the half of its buffer that is read after the loop.
    const std::int64_t half = loop.final_parity ? 0 : flow_.extent(loop.step) % 2;
    if (loop.final_parity) forget_parity(loop.final_parity->buffer, recurrences);
    std::set<Id> replaced_items{item};
    const Axis halves = flow_.add_axis(half + 1, flow_.axis_facts[loop.parity].log_stride);
    for (const auto& [name, carry] : recurrences.carries) {
      flow_.buffers[carry.result].allocation = carry.result;
      flow_.buffers[carry.result].axes[0] = halves;
      is_dropped_[index_.writers[name][0]] = true;
      replaced_items.insert(index_.writers[name][0]);
    }
    for (const Id id : index_.members[recurrences.body]) is_dropped_[id] = true;
    is_dropped_[item] = true;

    for (const auto& [axes, slice] : slices) {
      Compound compound{{nest_of(loop, recurrences, Axes(axes), slice, half)}};
      for (const Instruction& instruction : std::get<Nest>(compound.step.what).code)
        if (instruction.has_address())
          (instruction.writes() ? compound.writes : compound.reads).push_back(static_cast<Id>(instruction.payload));
      add_after(item, {{}, Axes(axes), flow_.items[item].scope, static_cast<Id>(flow_.compounds.size())});
      flow_.compounds.push_back(std::move(compound));
    }
    pass_on_orders(item, replaced_items, std::ranges::any_of(recurrences.effects, [&](Id id) {
                     return flow_.items[id].instruction.opcode == Opcode::Check;
                   }));
  }

  // The parity is now always 0, and so no term of an index.
  void forget_parity(Id parity, const Recurrences& recurrences) {
    for (const Id id : index_.readers[parity]) flow_.items[id].instruction = {Opcode::Constant, int64};
    for (const auto& [name, carry] : recurrences.carries) {
      for (const Id id : index_.readers[carry.result]) {
        Instruction& load = flow_.items[id].instruction;
        Address address = flow_.address_of(load);
        address.dynamic = {address.dynamic[1], {}};
        load.operands = {load.operands[1], no_id, no_id, no_id};
        load.payload = flow_.add_address(std::move(address));
      }
    }
  }

  // The nests take the place of the loop, and of the stores that start its carries, among the effects. A failed check
  // in the first may be all that ends the others.
  void pass_on_orders(Id item, const std::set<Id>& replaced_items, bool has_checks) {
    const std::vector<Id>& nests = followers_[item];
    if (std::ranges::count(flow_.effects, item) > 0) std::ranges::copy(nests, std::back_inserter(flow_.effects));
    for (const auto& [first, second] : std::vector(flow_.orders))
      for (const Id nest : nests)
        if (replaced_items.contains(first)) flow_.orders.emplace_back(nest, second);
        else if (second == item) flow_.orders.emplace_back(first, nest);
    for (std::size_t i = 1; has_checks && i < nests.size(); ++i) flow_.orders.emplace_back(nests[0], nests[i]);
  }

  Nest nest_of(const Loop& loop, const Recurrences& recurrences, const Axes& axes, const LoopSlice& slice,
               std::int64_t half) {
    Nest nest{axes, {}};
    std::map<Id, Id> positions;  // Of items.
    std::map<Id, Id> carries;
    const auto append = [&](const Instruction& instruction) {
      nest.code.push_back(instruction);
      return static_cast<Id>(nest.code.size() - 1);
    };
    const auto fetch = [&](Id id) {
      if (id != no_id && flow_.items[id].scope != recurrences.body && !positions.contains(id))
        positions[id] = append(as_leaf(id));
    };
    for (const Id name : slice.carries)
      fetch(recurrences.carries.at(name).initial), fetch(recurrences.carries.at(name).next);
    for (const Id id : slice.items) std::ranges::for_each(std::array(flow_.items[id].instruction.operands), fetch);

    InnerLoop inner{
        .step = loop.step, .first = static_cast<Id>(nest.code.size()), .guarding_checks = loop.guarding_checks};
    for (const Id name : slice.carries) {
      const Id initial = positions.at(recurrences.carries.at(name).initial);
      carries[name] = append({Opcode::Carry, nest.code[initial].dtype, 0, {initial, no_id, no_id, no_id}});
    }
    for (const auto& [load, name] : recurrences.loads)
      if (carries.contains(name)) positions[load] = carries.at(name);
    for (const Id id : slice.items) {
      Instruction instruction = flow_.items[id].instruction;
      for (Id& operand : instruction.operands)
        if (operand != no_id) operand = positions.at(operand);
      positions[id] = append(instruction);
    }
    for (const auto& [name, position] : carries)
      nest.code[position].payload = positions.at(recurrences.carries.at(name).next);
    inner.last = static_cast<Id>(nest.code.size());
    if (recurrences.condition != no_id) inner.condition = carries.at(recurrences.condition);
    nest.inner = inner;

    for (const Id name : slice.results) {
      const Id buffer = recurrences.carries.at(name).result;
      Address address = address_at(buffer, flow_.buffers[buffer].axes);
      address.index[0] = {half};
      append(Instruction::store(flow_.buffers[buffer].dtype, carries.at(name), flow_.add_address(std::move(address))));
    }
    return nest;
  }

  // An instruction with no operands that gives the item's value. Unless it is one, it is stored for that.
  Instruction as_leaf(Id id) {
    const Item item = flow_.items[id];
    if (item.is_leaf()) return item.instruction;
    const DType dtype = item.instruction.dtype;
    const auto [stored, is_new] = stored_at_.try_emplace(id);
    if (is_new) {
      stored->second =
          flow_.add_address(address_at(flow_.add_buffer({dtype, item.axes}, {.scope = item.scope}), item.axes));
      add_after(id, {Instruction::store(dtype, id, stored->second), item.axes, item.scope});
    }
    return Instruction::load(dtype, stored->second);
  }

  void add_after(Id earlier, Item item) {
    followers_[earlier].push_back(static_cast<Id>(flow_.items.size()));
    flow_.items.push_back(std::move(item));
  }

  Flow& flow_;
  const Target& target_;
  const FlowIndex index_;
  // By item, for those that the flow came with:
  std::vector<bool> is_dropped_;
  std::vector<std::vector<Id>> followers_;  // The new items that go right after it.
  std::map<Id, Id> stored_at_;              // An address.
};

}  // namespace

Flow promote_carries(Flow flow, const Target& target) {
  const auto is_loop = [](const Compound& compound) { return std::holds_alternative<Loop>(compound.step.what); };
  if (std::ranges::none_of(flow.compounds, is_loop)) return flow;
  const std::vector<Id> ids = CarryPromoter(flow, target).run();
  return renumber_items(std::move(flow), ids);
}

}  // namespace lamina::detail::compiler
