// One rounding less can move a value off an exact 0 or tie: r r - x x at r = x becomes a tiny number of either sign.
// That is harmless to a function that is smooth everywhere, and to no other.
#include "src/compiler/passes/slices.hpp"

namespace lamina::detail::compiler {
namespace {

bool is_smooth_in(const Item& item, std::size_t operand) {
  using enum BinaryFn;
  const Instruction& instruction = item.instruction;
  const BinaryFn fn{instruction.function};
  switch (instruction.opcode) {
    case Opcode::Unary: return facts_of(UnaryFn{instruction.function}).lipschitz;
    case Opcode::Binary:
    case Opcode::Accumulate:
      return fn == Add || fn == Sub || fn == Mul || fn == Max || fn == Min || (fn == Div && operand == 0);
    case Opcode::Compare: return item.brackets == Brackets::Formula;
    case Opcode::Convert: return is_floating(instruction.dtype);
    case Opcode::Store:
    case Opcode::Select: return true;
    default: return false;
  }
}

}  // namespace

std::vector<bool> find_sensitive_items(const Flow& flow) {
  std::vector<Id> sensitive;
  for (Id id = 0; id < flow.items.size(); ++id) {
    const Item& item = flow.items[id];
    if (item.compound != no_id && std::holds_alternative<Call>(flow.compounds[item.compound].step.what))
      sensitive.push_back(id);
    for (std::size_t k = 0; k < item.instruction.operands.size(); ++k)
      if (const Id operand = item.instruction.operands[k];
          operand != no_id && is_floating(flow.items[operand].instruction.dtype) && !is_smooth_in(item, k))
        sensitive.push_back(operand);
  }
  return backward_slice(flow, std::move(sensitive), {});
}

}  // namespace lamina::detail::compiler
