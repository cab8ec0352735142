#include "src/compiler/passes/carries.hpp"

#include <set>

namespace lamina::detail::compiler {
namespace {

class RecurrenceFinder {
 public:
  RecurrenceFinder(const Flow& flow, const FlowIndex& index, const Loop& loop, Id body)
      : flow_(flow), index_(index), loop_(loop), members_(index.members[body]), found_{body, {}} {}

  std::optional<Recurrences> run() && {
    const auto all_members = [&](bool (RecurrenceFinder::*take)(Id)) {
      return std::ranges::all_of(members_, [&](Id id) { return (this->*take)(id); });
    };
    if (!all_members(&RecurrenceFinder::take_effect) || !all_members(&RecurrenceFinder::take_value)) return none;
    if (loop_.condition) found_.condition = loop_.condition->buffer;
    if (loop_.condition && !found_.carries.contains(found_.condition)) return none;
    if (any_active_ != no_id && !take_mask()) return none;
    return std::move(found_);
  }

 private:
  const Instruction& instruction(Id id) const { return flow_.items[id].instruction; }
  bool is_in_body(Id id) const { return flow_.items[id].scope == found_.body; }

  // Whether the item goes through one half of a carry's buffer, each element at its own position.
  bool is_at_half(Id id, const Affine& half) const {
    const Address& address = flow_.address_of(instruction(id));
    Address whole = address_at(address.buffer, flow_.buffers[address.buffer].axes);
    if (whole.index.empty()) return false;
    whole.index[0] = half;
    return address == whole;
  }

  // The first failure is that of the earliest step, so a check cannot be in lanes that take their steps apart.
  bool take_effect(Id id) {
    const Item& item = flow_.items[id];
    if (item.compound != no_id) return false;
    if (item.is_value()) return true;
    if (item.instruction.opcode == Opcode::Check) return found_.effects.push_back(id), item.axes.empty();

    const Address& address = flow_.address_of(item.instruction);
    const Id allocation = flow_.buffers[address.buffer].allocation;
    if (flow_.buffer_facts[address.buffer].scope == found_.body) return std::exchange(any_active_, id) == no_id;
    if (item.instruction.opcode != Opcode::Store || item.instruction.operands[0] != no_id) return false;
    if (allocation == address.buffer) {
      found_.effects.push_back(id);
      return contains(address.axes(), loop_.step) && !contains(address.axes(), loop_.parity);
    }
    const std::vector<Id>& starts = index_.writers[allocation];
    if (!is_at_half(id, Affine{1}.add(Affine::of(loop_.parity), -1)) || starts.size() != 1 ||
        instruction(starts[0]).opcode != Opcode::Store || !is_at_half(starts[0], {}))
      return false;
    const CarriedValue carry{instruction(starts[0]).operands[2], item.instruction.operands[2], address.buffer,
                             item.axes};
    return found_.carries.emplace(allocation, carry).second;
  }

  bool take_value(Id id) {
    const Instruction& value = instruction(id);
    if (value.opcode == Opcode::Position) return static_cast<Axis>(value.payload) != loop_.parity;
    if (value.opcode != Opcode::Load) return true;
    const Address& address = flow_.address_of(value);
    if (flow_.buffer_facts[address.buffer].scope == found_.body)
      return index_.writers[address.buffer] == std::vector{any_active_};
    if (!found_.carries.contains(address.buffer)) return !contains(address.axes(), loop_.parity);
    found_.loads[id] = address.buffer;
    return is_at_half(id, Affine::of(loop_.parity));
  }

  // The only buffer of the body must say whether any position is active, and be for the condition alone.
  bool take_mask() {
    const Instruction& any = instruction(any_active_);
    const Id flag = flow_.address_of(any).buffer;
    if (found_.condition == no_id || !found_.effects.empty() || any.opcode != Opcode::Accumulate ||
        BinaryFn{any.function} != BinaryFn::Or || !flow_.buffers[flag].axes.empty() ||
        flow_.buffer_facts[flag].initial != std::uint64_t{0})
      return false;
    CarriedValue& condition = found_.carries.at(found_.condition);
    const auto uses_flag = [&](Id id) { return std::ranges::count(instruction(id).operands, condition.next) > 0; };
    if (index_.readers[flag] != std::vector{condition.next} || std::ranges::count_if(members_, uses_flag) != 1 ||
        std::ranges::any_of(index_.readers[found_.condition], [&](Id id) { return is_in_body(id); }) ||
        !index_.readers[condition.result].empty())
      return false;
    condition.next = any.operands[2];
    std::set<Id> masks;
    if (!find_masks(condition.next, masks) || !is_idle_without(masks)) return false;
    const auto has_its_axes = [&](const auto& carry) {
      return carry.first == found_.condition || without(flow_.items[any_active_].axes, carry.second.axes).empty();
    };
    return std::ranges::all_of(found_.carries, has_its_axes);
  }

  // The carries whose next values the item is the Or of.
  bool find_masks(Id item, std::set<Id>& masks) const {
    bool is_mask = false;
    for (const auto& [name, carry] : found_.carries)
      if (carry.next == item && name != found_.condition) masks.insert(name), is_mask = true;
    const Instruction& either = instruction(item);
    return is_mask ||
           (either.is(BinaryFn::Or) && find_masks(either.operands[0], masks) && find_masks(either.operands[1], masks));
  }

  // Partial evaluation of a step in which these carries are false: each carry must stay what it is.
  bool is_idle_without(const std::set<Id>& masks) const {
    constexpr Id yes = no_id - 1;
    constexpr Id no = no_id - 2;
    std::map<Id, Id> simpler;
    const auto value_of_item = [&](Id id) { return simpler.contains(id) ? simpler.at(id) : id; };
    for (const Id id : members_) {
      const Instruction& step = instruction(id);
      const auto x = [&](std::size_t k) { return value_of_item(step.operands[k]); };
      const auto is_known = [&](std::size_t k) { return x(k) == yes || x(k) == no; };
      if (found_.loads.contains(id) && masks.contains(found_.loads.at(id))) simpler[id] = no;
      if (step.is(UnaryFn::Not) && is_known(0)) simpler[id] = x(0) == yes ? no : yes;
      if (step.opcode == Opcode::Select && is_known(0)) simpler[id] = x(x(0) == yes ? 1 : 2);
      if (!step.is(BinaryFn::And) && !step.is(BinaryFn::Or)) continue;
      const Id absorbing = step.is(BinaryFn::And) ? no : yes;
      for (const std::size_t k : {0, 1})
        if (is_known(k)) simpler[id] = x(k) == absorbing ? absorbing : x(1 - k);
    }
    return std::ranges::all_of(found_.carries, [&](const auto& carry) {
      const Id next = value_of_item(carry.second.next);
      if (carry.first == found_.condition || masks.contains(carry.first)) return next == no;
      return found_.loads.contains(next) && found_.loads.at(next) == carry.first;
    });
  }

  const Flow& flow_;
  const FlowIndex& index_;
  const Loop& loop_;
  const std::vector<Id>& members_;
  Recurrences found_;
  Id any_active_ = no_id;  // The item that writes a buffer of the body.
};

}  // namespace

FlowIndex::FlowIndex(const Flow& flow)
    : members(flow.scopes.size()), readers(flow.buffers.size()), writers(flow.buffers.size()) {
  for (Id id = 0; id < flow.items.size(); ++id) {
    const Item& item = flow.items[id];
    members[item.scope].push_back(id);
    if (item.compound != no_id) {
      for (const Id address : flow.compounds[item.compound].reads)
        readers[flow.addresses[address].buffer].push_back(id);
      for (const Id address : flow.compounds[item.compound].writes)
        writers[flow.addresses[address].buffer].push_back(id);
    } else if (item.instruction.has_address()) {
      (item.instruction.writes() ? writers : readers)[flow.address_of(item.instruction).buffer].push_back(id);
    }
  }
}

std::optional<Recurrences> find_recurrences(const Flow& flow, const FlowIndex& index, Id item) {
  if (flow.items[item].compound == no_id) return none;
  const Compound& compound = flow.compounds[flow.items[item].compound];
  const auto* loop = std::get_if<Loop>(&compound.step.what);
  if (loop == nullptr) return none;
  return RecurrenceFinder(flow, index, *loop, compound.scopes[0]).run();
}

}  // namespace lamina::detail::compiler
