#include "src/compiler/c/expressions.hpp"

#include <cmath>
#include <limits>

#include "src/compiler/ir/bits.hpp"
#include "src/core/fail.hpp"

namespace lamina::detail::compiler::c {
namespace {

int bit_width_of(DType dtype) { return 8 * static_cast<int>(size_of(dtype)); }

// That of libm's functions and of literals.
std::string_view suffix_of(DType dtype) { return dtype == float32 ? "f" : ""; }

// Integers wrap, so their arithmetic is done unsigned.
std::string arithmetic(DType dtype, std::string_view a, char sign, std::string_view b) {
  if (!is_integer(dtype)) return text("{} {} {}", a, sign, b);
  return text("({0})((u{0}){1} {2} (u{0}){3})", type_name(dtype), a, sign, b);
}

std::string unary(UnaryFn function, DType dtype, std::string_view x) {
  const std::string_view f = suffix_of(dtype);
  switch (function) {
    case UnaryFn::Neg: return is_integer(dtype) ? arithmetic(dtype, "0", '-', x) : text("-{}", x);
    case UnaryFn::Abs:
      return is_integer(dtype) ? text("{0} < 0 ? {1} : {0}", x, unary(UnaryFn::Neg, dtype, x))
                               : text("fabs{}({})", f, x);
    case UnaryFn::Not: return text("{}{}", dtype == boolean ? '!' : '~', x);
    case UnaryFn::Round: return text("rint{}({})", f, x);
    case UnaryFn::Sigmoid: return text("({0} < 0 ? exp{1}(-fabs{1}({0})) : 1) / (1 + exp{1}(-fabs{1}({0})))", x, f);
    case UnaryFn::SechSquared: return text("1 / cosh{1}({0}) / cosh{1}({0})", x, f);
    case UnaryFn::Erfinv: return text("({})lm_erfinv({})", type_name(dtype), x);
    default: return text("{}{}({})", name_of(function), f, x);  // The rest have their names in libm.
  }
}

std::string comparison(Comparison function, DType dtype, std::string_view a, std::string_view b) {
  // Compilers warn of an integer that is compared with itself.
  if (a == b && !is_floating(dtype))
    return text("((void){}, {})", a, function == Comparison::Eq || function == Comparison::Le);
  constexpr std::array signs{"==", "!=", "<", "<="};
  return text("{} {} {}", a, signs[static_cast<std::size_t>(function)], b);
}

std::string conversion(DType from, DType to, std::string_view x) {
  if (to == boolean) return text("{} != 0", x);
  if (!is_floating(from) || !is_integer(to)) return text("({}){}", type_name(to), x);
  // It saturates, and NaN gives 0.
  const std::string limit = text("0x1p{}{}", bit_width_of(to) - 1, suffix_of(from));
  return text("{0} >= {1} ? INT{2}_MAX : {0} > -{1} ? (int{2}_t){0} : {0} < 0 ? INT{2}_MIN : 0", x, limit,
              bit_width_of(to));
}

void append_term(std::string& sum, std::int64_t factor, std::string_view variable) {
  if (factor == 0) return;
  if (!sum.empty()) sum += factor < 0 ? " - " : " + ";
  else if (factor < 0) sum += '-';
  const std::int64_t size = std::abs(factor);
  if (variable.empty()) sum += std::to_string(size);
  else sum += size == 1 ? std::string(variable) : text("{} * {}", size, variable);
}

}  // namespace

std::string_view type_name(DType dtype) {
  switch (dtype) {
    case DType::Bool: return "bool";
    case DType::Int32: return "int32_t";
    case DType::Int64: return "int64_t";
    case DType::Float32: return "float";
    case DType::Float64: break;
  }
  return "double";
}

std::string literal(std::uint64_t bits, DType dtype) {
  return with_element_type(dtype, [&]<class T>() -> std::string {
    const T value = from_bits<T>(bits);
    if constexpr (std::floating_point<T>) {
      if (!std::isfinite(value))
        return text("{}{}", std::signbit(value) ? "-" : "", std::isnan(value) ? "NAN" : "INFINITY");
      const std::string digits = text("{}", value);  // The fewest that give the value back.
      return text("{}{}{}", digits, digits.find_first_of(".e") == std::string::npos ? ".0" : "", suffix_of(dtype));
    } else {
      if (Integer<T> && value == std::numeric_limits<T>::min()) return text("INT{}_MIN", bit_width_of(dtype));
      return text("{}", value);
    }
  });
}

std::string value_name(Id id) { return text("v{}", id); }
std::string axis_name(Axis axis) { return text("i{}", axis); }

std::string binary(BinaryFn function, DType dtype, std::string_view a, std::string_view b) {
  const std::string_view f = suffix_of(dtype);
  switch (function) {
    case BinaryFn::Add: return arithmetic(dtype, a, '+', b);
    case BinaryFn::Sub: return arithmetic(dtype, a, '-', b);
    case BinaryFn::Mul: return arithmetic(dtype, a, '*', b);
    case BinaryFn::Div: return text("{} / {}", a, b);
    case BinaryFn::Fmod: return is_integer(dtype) ? text("{} % {}", a, b) : text("fmod{}({}, {})", f, a, b);
    case BinaryFn::Max:
    case BinaryFn::Min: {
      const std::string takes_b =
          function == BinaryFn::Max ? comparison(Comparison::Lt, dtype, a, b) : comparison(Comparison::Lt, dtype, b, a);
      return text("{}{} ? {} : {}", takes_b, is_floating(dtype) ? text(" || isnan({})", b) : "", b, a);
    }
    case BinaryFn::LogAddExp:  // Equal infinities are no distance apart.
      return text("({0} < {1} ? {1} : {0}) + log1p{2}({0} == {1} ? 1 : exp{2}(-fabs{2}({0} - {1})))", a, b, f);
    case BinaryFn::Polygamma:
    case BinaryFn::SincDerivative: return text("({})lm_{}({}, {})", type_name(dtype), name_of(function), a, b);
    case BinaryFn::And: return text("{} & {}", a, b);
    case BinaryFn::Or: return text("{} | {}", a, b);
    case BinaryFn::Xor: return text("{} ^ {}", a, b);
    case BinaryFn::ShiftRight: return text("({0})((u{0}){1} >> {2})", type_name(dtype), a, b);
    default: return text("{}{}({}, {})", name_of(function), f, a, b);  // The rest have their names in libm.
  }
}

std::string expression(std::span<const Instruction> code, Id id) {
  const Instruction& instruction = code[id];
  const DType dtype = instruction.dtype;
  const auto name = [&](std::size_t operand) { return value_name(instruction.operands[operand]); };
  const auto operand_dtype = [&] { return code[instruction.operands[0]].dtype; };
  switch (instruction.opcode) {
    case Opcode::Constant: return literal(instruction.payload, dtype);
    case Opcode::Position: return axis_name(static_cast<Axis>(instruction.payload));
    case Opcode::Unary: return unary(static_cast<UnaryFn>(instruction.function), dtype, name(0));
    case Opcode::Binary: return binary(static_cast<BinaryFn>(instruction.function), dtype, name(0), name(1));
    case Opcode::Compare:
      return comparison(static_cast<Comparison>(instruction.function), operand_dtype(), name(0), name(1));
    case Opcode::Select: return text("{} ? {} : {}", name(0), name(1), name(2));
    case Opcode::Convert: return conversion(operand_dtype(), dtype, name(0));
    case Opcode::MultiplyAdd:
      if (instruction.function == rounds_once)
        return text("fma{}({}, {}, {})", suffix_of(dtype), name(0), name(1), name(2));
      return text("{}{} * {} {} {}", (instruction.function & negates_product) != 0 ? "-" : "", name(0), name(1),
                  (instruction.function & negates_addend) != 0 ? '-' : '+', name(2));
    case Opcode::Load:
    case Opcode::Store:
    case Opcode::Accumulate: break;
  }
  __builtin_unreachable();
}

std::string element_index(const Location& location, std::span<const Id> operands) {
  std::string sum;
  for (const auto [axis, factor] : location.offset.terms) append_term(sum, factor, axis_name(axis));
  for (std::size_t i = 0; i < location.scales.size(); ++i)
    if (location.scales[i] != 0) append_term(sum, location.scales[i], value_name(operands[i]));
  append_term(sum, location.offset.constant, "");
  return sum.empty() ? "0" : sum;
}

}  // namespace lamina::detail::compiler::c
