// The product may be one rounding off the quotient: 49 * (1 / 49) is not 1. So a division stays exact if its result
// reaches anything but arithmetic, such as a floor, a comparison or the edge of a function's domain.
#include <map>

#include "src/compiler/passes/passes.hpp"

namespace lamina::detail::compiler {
namespace {

constexpr std::int64_t min_divisions = 3;  // For each reciprocal.

bool is_smooth(const Instruction& instruction) {
  using enum BinaryFn;
  const BinaryFn fn{instruction.function};
  if (instruction.opcode == Opcode::Binary || instruction.opcode == Opcode::Accumulate)
    return fn == Add || fn == Sub || fn == Mul || fn == Div;
  if (instruction.opcode == Opcode::Unary) return instruction.is(UnaryFn::Neg);
  return instruction.opcode != Opcode::Compare &&
         (instruction.opcode != Opcode::Convert || is_floating(instruction.dtype));
}

}  // namespace

void share_reciprocals(Flow& flow) {
  if (flow.quotients.empty()) return;
  const std::vector<bool> live = find_live_items(flow);
  std::vector<Id> sharp;
  for (Id id = 0; id < flow.items.size(); ++id) {
    const Item& item = flow.items[id];
    const bool is_call =
        item.compound != no_id && std::holds_alternative<Call>(flow.compounds[item.compound].step.what);
    if (live[id] && (is_call || !is_smooth(item.instruction))) sharp.push_back(id);
  }
  const std::vector<bool> must_be_exact = find_needed_items(flow, std::move(sharp), {});

  std::map<Id, std::vector<Quotient>> by_scale;
  for (const Quotient& quotient : flow.quotients)
    if (live[quotient.division] && !must_be_exact[quotient.division] && !flow.items[quotient.division].has_duplicates)
      by_scale[quotient.scale].push_back(quotient);
  for (const auto& [scale, quotients] : by_scale) {
    std::int64_t divisions = 0;
    for (const Quotient& quotient : quotients)
      divisions += std::min(min_divisions,
                            flow.program.size_of(without(flow.items[quotient.division].axes, flow.items[scale].axes)));
    if (divisions < min_divisions) continue;
    for (const Quotient& quotient : quotients) {
      Instruction& instruction = flow.items[quotient.division].instruction;
      instruction.function = code_of(BinaryFn::Mul);
      instruction.operands = {quotient.product, scale, no_id, no_id};
    }
  }
}

}  // namespace lamina::detail::compiler
