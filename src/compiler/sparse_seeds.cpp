#include "src/compiler/sparse_seeds.hpp"

#include "src/core/dense.hpp"
#include "src/core/dtypes.hpp"

namespace lamina::detail::compiler {
namespace {

// The test must seldom pass, and cost much less than what it skips.
constexpr double max_pass_rate = 0.3;
constexpr std::size_t min_instructions_per_seed = 4;

double density_of(const Tensor& constant) {
  return with_floating_type(constant.dtype(), [&]<class T>() {
    const T* const first = dense(constant).elements<T>();
    const auto count = std::count_if(first, first + constant.numel(), [](T x) { return x != 0; });
    return static_cast<double>(count) / static_cast<double>(constant.numel());
  });
}

// Whether the result is 0, given which earlier ones are.
bool vanishes(const Instruction& instruction, const std::vector<bool>& zeros) {
  const auto is_zero = [&](std::size_t k) {
    return instruction.operands[k] != no_id && zeros[instruction.operands[k]];
  };
  const BinaryFn fn{instruction.function};
  switch (instruction.opcode) {
    case Opcode::Constant: return instruction.payload == 0;
    case Opcode::Unary: return UnaryFn{instruction.function} == UnaryFn::Neg && is_zero(0);
    case Opcode::Binary:
      if (fn == BinaryFn::Mul) return is_zero(0) || is_zero(1);
      return is_zero(0) && (fn == BinaryFn::Div || ((fn == BinaryFn::Add || fn == BinaryFn::Sub) && is_zero(1)));
    case Opcode::Select: return is_zero(1) && is_zero(2);
    case Opcode::MultiplyAdd: return (is_zero(0) || is_zero(1)) && is_zero(2);
    case Opcode::Accumulate: return fn == BinaryFn::Add && (is_zero(2) || is_zero(3));
    default: return false;
  }
}

}  // namespace

std::vector<Id> sparse_seeds(const Nest& nest, const Program& program) {
  const auto only_adds = [](const Instruction& instruction) { return instruction.opcode != Opcode::Store; };
  if (nest.loops.empty() || !std::ranges::all_of(nest.code, only_adds)) return {};
  std::vector<Id> seeds;
  std::vector<bool> zeros;
  double pass_rate = 0;
  for (const Instruction& instruction : nest.code) {
    zeros.push_back(vanishes(instruction, zeros));
    if (instruction.writes() && (!zeros.back() || instruction.dtype != nest.code.back().dtype)) return {};
    if (instruction.opcode != Opcode::Load || !is_floating(instruction.dtype) ||
        instruction.dtype != nest.code.back().dtype)
      continue;
    const Location location = program.locate(instruction);
    if (location.storage != Storage::Constant) continue;
    const double rate = static_cast<double>(nest.width) * density_of(program.constants[location.slot]);
    if (pass_rate + rate > max_pass_rate) continue;
    pass_rate += rate;
    seeds.push_back(static_cast<Id>(zeros.size() - 1));
    zeros.back() = true;
  }
  return nest.code.size() >= min_instructions_per_seed * (seeds.size() + 1) ? seeds : std::vector<Id>{};
}

}  // namespace lamina::detail::compiler
