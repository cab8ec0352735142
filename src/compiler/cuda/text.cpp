#include "src/compiler/cuda/text.hpp"

#include "src/compiler/c/definitions.hpp"
#include "src/compiler/c/expressions.hpp"
#include "src/compiler/cuda/grid.hpp"
#include "src/core/dtypes.hpp"
#include "src/core/fail.hpp"

namespace lamina::detail::compiler::cuda_c {
namespace {

constexpr std::string_view prelude =
#include "cuda/prelude.inc"
    ;

// Kernels are compiled with contraction off, so that a value rounds the same way wherever it is computed.
std::string fused_multiply_add(const Instruction& instruction) {
  const auto operand = [&](std::size_t i, std::uint8_t negating) {
    return ((instruction.function & negating) != 0 ? "-" : "") + c::value_name(instruction.operands[i]);
  };
  return text("fma{}({}, {}, {})", traits_of(instruction.dtype).c_suffix, operand(0, negates_product), operand(1, 0),
              operand(2, negates_addend));
}

}  // namespace

std::string complete_source(std::string_view library, std::string_view kernels) {
  return text("{}\n{}{}\n{}", prelude, c::definitions_for(kernels), library, kernels);
}

KernelText define_kernel(std::string_view stem, std::string_view parameters, std::string_view body) {
  const std::string rest = text("({}) {{\n{}}}\n", parameters, body);
  const std::string name = text("{}_{:016x}", stem, std::hash<std::string>()(rest));
  return {name, text("extern \"C\" __global__ void __launch_bounds__({}) {}{}", max_block_size, name, rest)};
}

std::string define_value(std::span<const Instruction> code, Id id) {
  const bool is_fused = code[id].opcode == Opcode::MultiplyAdd && is_floating(code[id].dtype);
  return text("const {} {} = {};", c::type_name(code[id].dtype), c::value_name(id),
              is_fused ? fused_multiply_add(code[id]) : c::expression(code, id));
}

std::string lambda_of(std::initializer_list<DType> operands, FunctionRef<Id(Builder&)> build) {
  Flow flow;
  Builder builder(flow);
  std::string parameters;
  for (const DType dtype : operands) {
    const Id operand = builder.load({{flow.add_buffer({dtype, {}}, {})}});
    parameters += text("{}{} {}", operand == 0 ? "" : ", ", c::type_name(dtype), c::value_name(operand));
  }
  const Id result = build(builder);
  std::vector<Instruction> code;
  std::string body;
  for (const Item& item : flow.items) {
    code.push_back(item.instruction);
    if (code.size() > operands.size()) body += define_value(code, static_cast<Id>(code.size() - 1)) + ' ';
  }
  return text("[]({}) {{ {}return {}; }}", parameters, body, c::value_name(result));
}

std::string lambda_of(BinaryFn function, DType dtype) {
  return text("[]({0} a, {0} b) -> {0} {{ return {1}; }}", c::type_name(dtype), c::binary(function, dtype, "a", "b"));
}

std::string accumulate_atomically(BinaryFn function, DType dtype, std::string_view place, std::string_view term) {
  // All the threads that write to a bool write the same value.
  if (dtype == boolean) return text("if ({}{}) {} = {};", function == BinaryFn::And ? "!" : "", term, place, term);
  if (function == BinaryFn::Add) return text("add_atomically(&{}, {});", place, term);
  if (is_integer(dtype) && (function == BinaryFn::Max || function == BinaryFn::Min))
    return text("if ({1} {2} *(volatile {4}*)&{0}) atomic{3}(&{0}, {1});", place, term,
                function == BinaryFn::Max ? '>' : '<', function == BinaryFn::Max ? "Max" : "Min", c::type_name(dtype));
  return text("combine_atomically<uint{}_t>(&{}, {}, {});", 8 * size_of(dtype), place, term,
              lambda_of(function, dtype));
}

}  // namespace lamina::detail::compiler::cuda_c
