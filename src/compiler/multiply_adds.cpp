// This is settled here, before anything is computed twice, so that a value is the same wherever it is used: the
// derivative of a maximum compares the elements with it. A product with other uses stays rounded for the same reason.
#include "src/compiler/passes.hpp"

namespace lamina::detail::compiler {
namespace {

bool is(const Instruction& instruction, Opcode opcode, BinaryFn fn) {
  return instruction.opcode == opcode && BinaryFn{instruction.function} == fn && is_floating(instruction.dtype);
}

}  // namespace

void fuse_multiply_adds(Flow& flow, std::vector<bool>& live) {
  std::vector<int> uses(flow.items.size());
  for (Id id = 0; id < flow.items.size(); ++id)
    for (const Id operand : flow.items[id].instruction.operands)
      if (live[id] && operand != no_id) ++uses[operand];

  for (Id id = 0; id < flow.items.size(); ++id) {
    Item& item = flow.items[id];
    if (!live[id] || item.has_duplicates) continue;
    Instruction& sum = item.instruction;
    const auto factors_of = [&](Id term) -> const Id* {
      const Item& product = flow.items[term];
      if (!is(product.instruction, Opcode::Binary, BinaryFn::Mul) || uses[term] != 1 || product.has_duplicates ||
          product.axes != item.axes || product.scope != item.scope)
        return nullptr;
      live[term] = false;
      return product.instruction.operands.data();
    };

    const bool subtracts = is(sum, Opcode::Binary, BinaryFn::Sub);
    if (is(sum, Opcode::Accumulate, BinaryFn::Add)) {
      if (const Id* factors = factors_of(sum.operands[2])) std::copy_n(factors, 2, &sum.operands[2]);
    } else if (subtracts || is(sum, Opcode::Binary, BinaryFn::Add)) {
      for (const int side : {1, 0}) {
        const Id* factors = factors_of(sum.operands[side]);
        if (factors == nullptr) continue;
        const std::uint8_t negation = side == 1 ? negates_product : negates_addend;
        sum = {Opcode::MultiplyAdd,
               sum.dtype,
               subtracts ? negation : std::uint8_t{0},
               {factors[0], factors[1], sum.operands[1 - side], no_id}};
        break;
      }
    }
  }
}

}  // namespace lamina::detail::compiler
