#include "src/compiler/lowering/substitution.hpp"

namespace lamina::detail::compiler {
namespace {

// Up to this many instructions cost no more to compute again at other positions than a store, a load and a new nest.
constexpr int max_rematerialised = 6;

}  // namespace

Id Substituter::in_memory(Id item) {
  return b_[item].instruction.opcode == Opcode::Load && b_[item].is_leaf() ? item : stored_copy(item);
}

Id Substituter::stored_copy(Id item) {
  const Id home = b_.scope_for(std::array{item});
  const auto [entry, is_new] = stored_.try_emplace({item, home}, no_id);
  if (!is_new) return entry->second;
  const Axes axes = b_[item].axes;
  const Address address = address_at(b_.flow.add_buffer({b_.dtype(item), axes}, {.scope = home}), axes);
  b_.write({address}, item, axes, home);
  return entry->second = b_.load({address});
}

bool Substituter::is_cheap_to_substitute(Id item, const Axes& changed, int& allowance) const {
  const Instruction& instruction = b_[item].instruction;
  if (b_[item].is_leaf() || !has_any(b_[item].axes, changed)) return true;
  if (--allowance < 0 || is_library_function(instruction)) return false;
  return std::ranges::all_of(instruction.operands, [&](Id operand) {
    return operand == no_id || is_cheap_to_substitute(operand, changed, allowance);
  });
}

// A load has room for two dynamic terms.
bool Substituter::has_room_for(Id item, Axis dynamic, const Axes& changed) const {
  const Instruction& load = b_[item].instruction;
  if (load.opcode != Opcode::Load) return false;
  auto terms = std::ranges::count_if(b_.flow.address_of(load).index,
                                     [&](const Affine& index) { return index.factor_of(dynamic) != 0; });
  for (const Id operand : load.operands) {
    if (operand != no_id && has_any(b_[operand].axes, changed)) return false;
    terms += operand != no_id ? 1 : 0;
  }
  return terms <= 2;
}

Id Substituter::substitute(Id item, const Substitution& substitution) {
  Axes changed;
  std::optional<Axis> dynamic;
  for (const auto& [axis, position] : substitution) {
    if (!contains(b_[item].axes, axis)) continue;
    changed.push_back(axis);
    if (position.dynamic != no_id) dynamic = axis;
  }
  if (changed.empty()) return item;
  if (int allowance = max_rematerialised; !dynamic && is_cheap_to_substitute(item, changed, allowance))
    return substitute_within(item, substitution, changed);
  if (!dynamic || !has_room_for(item, *dynamic, changed)) item = stored_copy(item);
  return b_.load(substitute_access(b_[item].instruction, substitution));
}

Id Substituter::substitute_within(Id item, const Substitution& substitution, const Axes& changed) {
  if (item == no_id || !has_any(b_[item].axes, changed)) return item;
  Instruction instruction = b_[item].instruction;
  if (instruction.opcode == Opcode::Position) {
    const auto axis = static_cast<Axis>(instruction.payload);
    return b_.position(std::ranges::find(substitution, axis, &Substitution::value_type::first)->second.affine);
  }
  for (Id& operand : instruction.operands) operand = substitute_within(operand, substitution, changed);
  if (instruction.opcode == Opcode::Load) return b_.load(substitute_access(instruction, substitution));
  const Id duplicate = b_.rebuild(item, instruction.operands);
  b_.flow.items[item].is_rematerialised = b_.flow.items[duplicate].is_rematerialised = true;
  return duplicate;
}

Access Substituter::substitute_access(const Instruction& load, const Substitution& substitution) const {
  Access access{b_.flow.address_of(load), {load.operands[0], load.operands[1]}};
  for (std::int64_t dim = 0; dim < std::ssize(access.address.index); ++dim) {
    Affine& index = access.address.index[dim];
    const Affine before = index;
    for (const auto& [axis, position] : substitution) {
      const std::int64_t factor = before.factor_of(axis);
      if (factor == 0) continue;
      index.add(Affine::of(axis), -factor).add(position.affine, factor);
      if (position.dynamic == no_id) continue;
      const std::size_t free = access.operands[0] == no_id ? 0 : 1;
      access.operands[free] = position.dynamic;
      access.address.dynamic[free] = {dim, factor};
    }
  }
  return access;
}

}  // namespace lamina::detail::compiler
