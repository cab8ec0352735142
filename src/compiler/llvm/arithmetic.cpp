#include <bit>
#include <stdexcept>

#include "src/compiler/llvm/emitter.hpp"
#include "src/core/dtypes.hpp"

namespace lamina::detail::compiler {
namespace {

[[noreturn]] void fail_unexpected(std::string_view function) {
  throw std::logic_error("lamina: the kernel IR has no instruction " + std::string(function));
}

}  // namespace

Value Emitter::unary(UnaryFn fn, DType dtype, Value x) const {
  const auto named = [&](std::string_view name) { return intrinsic(name, {LLVMTypeOf(x)}, {x}); };
  switch (fn) {
    case UnaryFn::Neg: return is_floating(dtype) ? LLVMBuildFNeg(builder, x, "") : LLVMBuildNeg(builder, x, "");
    case UnaryFn::Abs:
      return is_floating(dtype) ? named("llvm.fabs")
                                : intrinsic("llvm.abs", {LLVMTypeOf(x)}, {x, constant(0, boolean)});
    case UnaryFn::Not: return LLVMBuildNot(builder, x, "");
    case UnaryFn::Floor: return named("llvm.floor");
    case UnaryFn::Ceil: return named("llvm.ceil");
    case UnaryFn::Trunc: return named("llvm.trunc");
    case UnaryFn::Round: return named("llvm.rint");
    case UnaryFn::Sqrt: return named("llvm.sqrt");
    default: fail_unexpected(name_of(fn));
  }
}

Value Emitter::binary(BinaryFn fn, DType dtype, Value a, Value b) const {
  const auto by_dtype = [&](LLVMOpcode floating, LLVMOpcode integral) {
    return LLVMBuildBinOp(builder, is_floating(dtype) ? floating : integral, a, b, "");
  };
  const auto extreme = [&](LLVMRealPredicate wins, std::string_view integral) {
    if (!is_floating(dtype)) return intrinsic(integral, {LLVMTypeOf(a)}, {a, b});
    Value unless_nan = LLVMBuildSelect(builder, LLVMBuildFCmp(builder, wins, b, a, ""), b, a, "");
    return LLVMBuildSelect(builder, LLVMBuildFCmp(builder, LLVMRealUNO, b, b, ""), b, unless_nan, "");
  };
  switch (fn) {
    case BinaryFn::Add: return by_dtype(LLVMFAdd, LLVMAdd);
    case BinaryFn::Sub: return by_dtype(LLVMFSub, LLVMSub);
    case BinaryFn::Mul: return by_dtype(LLVMFMul, LLVMMul);
    case BinaryFn::Div: return by_dtype(LLVMFDiv, LLVMSDiv);
    case BinaryFn::Fmod: return LLVMBuildSRem(builder, a, b, "");
    case BinaryFn::Max: return extreme(LLVMRealOGT, "llvm.smax");
    case BinaryFn::Min: return extreme(LLVMRealOLT, "llvm.smin");
    case BinaryFn::CopySign: return intrinsic("llvm.copysign", {LLVMTypeOf(a)}, {a, b});
    case BinaryFn::And: return LLVMBuildAnd(builder, a, b, "");
    case BinaryFn::Or: return LLVMBuildOr(builder, a, b, "");
    case BinaryFn::Xor: return LLVMBuildXor(builder, a, b, "");
    case BinaryFn::ShiftRight: return LLVMBuildLShr(builder, a, b, "");
    default: fail_unexpected(name_of(fn));
  }
}

Value Emitter::convert(DType from, DType to, Value x) const {
  Type result = type(to, width_of(x));
  if (is_floating(from))
    return is_floating(to) ? LLVMBuildFPCast(builder, x, result, "")
                           : intrinsic("llvm.fptosi.sat", {result, LLVMTypeOf(x)}, {x});
  if (!is_floating(to)) return LLVMBuildIntCast2(builder, x, result, from == boolean ? 0 : 1, "");
  return from == boolean ? LLVMBuildUIToFP(builder, x, result, "") : LLVMBuildSIToFP(builder, x, result, "");
}

// Spare lanes repeat the last one.
Values Emitter::by_whole_vectors(DType dtype, const Values& operands, FunctionRef<Values(const Values&)> f) const {
  const std::int64_t native = options.vector_bytes / element_bytes(dtype);
  const std::int64_t width = width_of(operands[0]);
  std::vector<Values> parts;  // Of each result.
  for (std::int64_t first = 0; first < width; first += native) {
    const auto source = [&](std::int64_t i) { return std::min(first + i, width - 1); };
    Values arguments;
    for (Value x : operands) arguments.push_back(width == 1 ? broadcast(x, native) : shuffle(x, x, native, source));
    const Values results = f(arguments);
    parts.resize(results.size());
    for (std::size_t i = 0; i < results.size(); ++i) parts[i].push_back(results[i]);
  }
  Values results;
  for (Values& each : parts) {
    each.resize(std::bit_ceil(each.size()), each[0]);
    Value all = joined(each);
    results.push_back(shuffle(all, all, width, [](std::int64_t i) { return i; }));
  }
  return results;
}

Values Emitter::sine_and_cosine(DType dtype, Value x) const {
  return by_whole_vectors(dtype, {x}, [&](const Values& part) {
    Value cosine = variable(LLVMTypeOf(part[0]));
    Value sine = call(imported(Import::Kind::SineAndCosine, {code_of(dtype)}), LLVMTypeOf(part[0]), {part[0], cosine});
    return Values{sine, LLVMBuildLoad2(builder, LLVMTypeOf(sine), cosine, "")};
  });
}

Value Emitter::compute(const Instruction& instruction, DType source, const Values& operands) const {
  if (is_library_function(instruction))
    return by_whole_vectors(instruction.dtype, operands, [&](const Values& part) {
      const auto kind =
          instruction.opcode == Opcode::Unary ? Import::Kind::UnaryFunction : Import::Kind::BinaryFunction;
      return Values{
          call(imported(kind, {instruction.function, code_of(instruction.dtype)}), LLVMTypeOf(part[0]), part)};
    })[0];
  const auto negated_if = [&](std::uint8_t flag, Value x) {
    return (instruction.function & flag) != 0 ? LLVMBuildFNeg(builder, x, "") : x;
  };
  switch (instruction.opcode) {
    case Opcode::Unary: return unary(UnaryFn{instruction.function}, source, operands[0]);
    case Opcode::Binary: return binary(BinaryFn{instruction.function}, source, operands[0], operands[1]);
    case Opcode::Compare: {
      static constexpr std::array floating{LLVMRealOEQ, LLVMRealUNE, LLVMRealOLT, LLVMRealOLE};
      static constexpr std::array integral{LLVMIntEQ, LLVMIntNE, LLVMIntSLT, LLVMIntSLE};
      return is_floating(source) ? LLVMBuildFCmp(builder, floating[instruction.function], operands[0], operands[1], "")
                                 : LLVMBuildICmp(builder, integral[instruction.function], operands[0], operands[1], "");
    }
    case Opcode::Select: return LLVMBuildSelect(builder, operands[0], operands[1], operands[2], "");
    case Opcode::Convert: return convert(source, instruction.dtype, operands[0]);
    case Opcode::Reinterpret:
      return LLVMBuildBitCast(builder, operands[0], type(instruction.dtype, width_of(operands[0])), "");
    case Opcode::MultiplyAdd:
      return intrinsic(
          (instruction.function & rounds_once) != 0 ? "llvm.fma" : "llvm.fmuladd", {LLVMTypeOf(operands[0])},
          {negated_if(negates_product, operands[0]), operands[1], negated_if(negates_addend, operands[2])});
    default: fail_unexpected("of this kind among its arithmetic");
  }
}

}  // namespace lamina::detail::compiler
