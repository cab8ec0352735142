#include "src/compiler/llvm/usual_side.hpp"

#include <algorithm>

namespace lamina::detail::compiler {
namespace {

constexpr std::int64_t least_selects = 12;
// The other side must have one instruction in this many, since a second version doubles the time to compile them.
constexpr std::int64_t spared_one_in = 16;
constexpr std::size_t max_versioned_instructions = 1000;

// What a select tests, and whether that holds where it takes its first choice.
UsualSide test_of(const std::vector<Instruction>& code, const Instruction& select) {
  const Id tested = select.operands[0];
  return code[tested].is(UnaryFn::Not) ? UsualSide{code[tested].operands[0], false} : UsualSide{tested, true};
}

// How many of the instructions after the condition are then dead.
std::int64_t spared_by(const std::vector<Instruction>& code, const UsualSide& side) {
  std::vector<bool> is_live(code.size());
  std::int64_t spared = 0;
  for (Id i = code.size() - 1; i > side.condition; --i) {
    const Instruction& instruction = code[i];
    if (!is_live[i] && !instruction.has_effect()) {
      ++spared;
    } else if (instruction.opcode == Opcode::Select && test_of(code, instruction).condition == side.condition) {
      is_live[instruction.operands[test_of(code, instruction).value == side.value ? 1 : 2]] = true;
    } else {
      for (const Id operand : instruction.operands)
        if (operand != no_id) is_live[operand] = true;
    }
  }
  return spared;
}

}  // namespace

std::optional<UsualSide> usual_side_of(const std::vector<Instruction>& code) {
  if (code.empty() || code.size() > max_versioned_instructions) return none;
  std::vector<std::int64_t> selects(code.size());
  for (const Instruction& instruction : code)
    if (instruction.opcode == Opcode::Select) ++selects[test_of(code, instruction).condition];
  const auto condition = static_cast<Id>(std::ranges::max_element(selects) - selects.begin());
  if (selects[condition] < least_selects) return none;
  const std::int64_t if_true = spared_by(code, {condition, true});
  const std::int64_t if_false = spared_by(code, {condition, false});
  if (std::min(if_true, if_false) * spared_one_in < std::ssize(code) - condition) return none;
  return UsualSide{condition, if_true < if_false};
}

}  // namespace lamina::detail::compiler
