#include "src/compiler/c/fission.hpp"

#include "src/core/dtypes.hpp"

namespace lamina::detail::compiler::c {
namespace {

// Narrow bools would make the compiler take 64 lanes at a time.
bool vectorises(const Program& program, const Nest& nest, Id id, const Placed& placed, bool pads) {
  using enum UnaryFn;
  const Instruction& instruction = nest.code[id];
  if (instruction.opcode == Opcode::Accumulate) return placed.known_at < nest.loops.size();
  if (instruction.has_address())
    return !pads && instruction.operands[0] == no_id && instruction.dtype != boolean &&
           program.locate(instruction).offset.factor_of(*nest.lanes) == 1;
  if (instruction.opcode == Opcode::Convert)
    return is_floating(instruction.dtype) || !is_floating(nest.code[instruction.operands[0]].dtype);
  if (!function_with_usual_form(instruction).empty()) return true;
  if (is_library_function(instruction)) return false;
  if (instruction.opcode == Opcode::Unary) return instruction.is(Neg) || instruction.is(Abs) || instruction.is(Not);
  if (is_integer(instruction.dtype) && (instruction.is(BinaryFn::Div) || instruction.is(BinaryFn::Fmod))) return false;
  return instruction.opcode != Opcode::Check;
}

// Each goes in the first loop of its kind that has its operands. A usual form is put right in the loop after its own.
void assign_stages(const Program& program, const Nest& nest, bool pads, std::vector<Placed>& all) {
  const auto has_usual_form = [&](Id id) { return !function_with_usual_form(nest.code[id]).empty(); };
  for (Id id = 0; id < all.size(); ++id) {
    Placed& own = all[id];
    if (!own.is_live || !own.varies) continue;
    for (const Id operand : nest.code[id].operands)
      if (operand != no_id && all[operand].varies && all[operand].section == own.section)
        own.stage = std::max(own.stage, all[operand].stage + (has_usual_form(operand) ? 2 : 0));
    if ((own.stage % 2 == 1) != vectorises(program, nest, id, own, pads)) ++own.stage;
  }
}

// What can wait goes in the last loop before its first use, so that few values need arrays. Stores to one array meet.
void delay_stages(const Nest& nest, std::vector<Placed>& all) {
  std::map<Section, int> last;
  for (const Placed& each : all) last[each.section] = std::max(last[each.section], each.stage);
  std::vector<int> needed_by(all.size(), INT32_MAX);
  for (Id id = all.size(); id-- > 0;) {
    Placed& own = all[id];
    if (!own.is_live || !own.varies) continue;
    const int limit = std::min(needed_by[id], last[own.section]);
    if (nest.code[id].opcode != Opcode::Check && function_with_usual_form(nest.code[id]).empty())
      own.stage += (limit - own.stage) / 2 * 2;
    for (const Id operand : nest.code[id].operands)
      if (operand != no_id && all[operand].section == own.section)
        needed_by[operand] = std::min(needed_by[operand], own.stage);
  }
}

void mark_kept(const Nest& nest, std::vector<Placed>& all) {
  const auto keep = [&](Id id) { all[id].is_kept |= all[id].varies; };
  for (Id id = 0; id < all.size(); ++id) {
    const Instruction& instruction = nest.code[id];
    if (!all[id].is_live) continue;
    const bool is_carry = instruction.opcode == Opcode::Carry;
    const bool spans_loops = is_carry || !function_with_usual_form(instruction).empty();
    if (spans_loops) keep(id);
    if (is_carry) keep(static_cast<Id>(instruction.payload));
    for (std::size_t k = 0; k < instruction.operands.size(); ++k) {
      const Id operand = instruction.operands.at(k);
      const bool places_sum = instruction.opcode == Opcode::Accumulate && k < 2;
      if (operand != no_id &&
          (spans_loops || places_sum || all[operand].section != all[id].section || all[operand].stage != all[id].stage))
        keep(operand);
    }
  }
}

}  // namespace

std::string_view function_with_usual_form(const Instruction& instruction) {
  using enum UnaryFn;
  const bool has_one =
      instruction.is(Sin) || instruction.is(Cos) || instruction.is(Exp) || instruction.is(Log) || instruction.is(Sqrt);
  return has_one ? name_of(UnaryFn{instruction.function}) : "";
}

std::vector<Placed> place_instructions(const Program& program, const Nest& nest, bool pads) {
  const std::vector<bool> is_live = needed_instructions(nest.code);
  std::vector<Placed> all;
  for (const Axes& axes : axes_of_each(program, nest)) {
    const auto id = static_cast<Id>(all.size());
    const Instruction& instruction = nest.code[id];
    const auto varies = [&](Id operand) { return operand != no_id && all[operand].varies; };
    Placed own{.is_live = is_live[id], .known_at = loops_around(nest.loops, axes), .section = {}};
    own.varies =
        nest.lanes && (contains(axes, *nest.lanes) || instruction.writes() || instruction.opcode == Opcode::Carry ||
                       std::ranges::any_of(instruction.operands, varies));
    if (nest.inner && id >= nest.inner->first)
      own.section = {nest.loops.size(), nest.repeats(id) ? Section::Phase::Steps : Section::Phase::After};
    else own.section.depth = instruction.writes() ? nest.loops.size() : own.known_at;
    all.push_back(own);
  }
  if (!nest.lanes) return all;
  assign_stages(program, nest, pads, all);
  delay_stages(nest, all);
  mark_kept(nest, all);
  return all;
}

}  // namespace lamina::detail::compiler::c
