#include "src/compiler/c/expressions.hpp"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <limits>

#include "src/core/bits.hpp"
#include "src/core/fail.hpp"

namespace lamina::detail::compiler::c {
namespace {

int bit_width_of(DType dtype) { return 8 * static_cast<int>(size_of(dtype)); }

// A row's formula for these operands, which it calls x, or a and b. One with a special function or a decimal literal is
// computed in double; in any other, libm's functions get the dtype's suffix.
std::string instantiated(std::string_view formula, DType dtype, std::string_view first, std::string_view second = {}) {
  const bool is_in_double =
      formula.find("lm_") != std::string_view::npos || formula.find('.') != std::string_view::npos;
  const auto is_in_word = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  std::string out;
  while (!formula.empty()) {
    const std::string_view token(formula.begin(),
                                 std::max(formula.begin() + 1, std::ranges::find_if_not(formula, is_in_word)));
    formula.remove_prefix(token.size());
    if (token == "x" || token == "a") out += first;
    else out += token == "b" ? second : token;
    const bool is_type_generic = token.starts_with("is") || token == "signbit";
    if (is_in_word(token[0]) && formula.starts_with('(') && !is_type_generic && !is_in_double)
      out += traits_of(dtype).c_suffix;
  }
  return is_in_double ? text("({})({})", type_name(dtype), out) : out;
}

// Integers wrap, so their arithmetic is done unsigned.
std::string wrapping(DType dtype, std::string_view a, char sign, std::string_view b) {
  return text("({0})((u{0}){1} {2} (u{0}){3})", type_name(dtype), a, sign, b);
}

std::string unary(UnaryFn function, DType dtype, std::string_view x) {
  using enum UnaryFn;
  if (is_integer(dtype) && function == Neg) return wrapping(dtype, "0", '-', x);
  if (is_integer(dtype) && function == Abs) return text("{0} < 0 ? {1} : {0}", x, unary(Neg, dtype, x));
  switch (function) {
#define LAMINA_UNARY(Fn, name, exposure, facts, value, tangent) \
  case Fn: return instantiated(#value, dtype, x);
#include "lamina/detail/unary_functions.def"
    case Not: break;
  }
  return text("{}{}", dtype == boolean ? '!' : '~', x);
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
  const std::string limit = text("0x1p{}{}", bit_width_of(to) - 1, traits_of(from).c_suffix);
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

std::string_view type_name(DType dtype) { return traits_of(dtype).c_type; }

std::string literal(std::uint64_t bits, DType dtype) {
  return with_element_type(dtype, [&]<class T>() -> std::string {
    const T value = from_bits<T>(bits);
    if constexpr (std::floating_point<T>) {
      if (!std::isfinite(value))
        return text("{}{}", std::signbit(value) ? "-" : "", std::isnan(value) ? "NAN" : "INFINITY");
      const std::string digits = text("{}", value);  // The fewest that give the value back.
      return text("{}{}{}", digits, digits.find_first_of(".e") == std::string::npos ? ".0" : "",
                  traits_of(dtype).c_suffix);
    } else {
      if (Integer<T> && value == std::numeric_limits<T>::min()) return text("INT{}_MIN", bit_width_of(dtype));
      return text("{}", value);
    }
  });
}

std::string value_name(Id id) { return text("v{}", id); }
std::string axis_name(Axis axis) { return text("i{}", axis); }

std::string binary(BinaryFn function, DType dtype, std::string_view a, std::string_view b) {
  using enum BinaryFn;
  if (is_integer(dtype)) {
    if (function == Add) return wrapping(dtype, a, '+', b);
    if (function == Sub) return wrapping(dtype, a, '-', b);
    if (function == Mul) return wrapping(dtype, a, '*', b);
    if (function == Fmod) return text("{} % {}", a, b);
    if (function == Max) return text("{} ? {} : {}", comparison(Comparison::Lt, dtype, a, b), b, a);
    if (function == Min) return text("{} ? {} : {}", comparison(Comparison::Lt, dtype, b, a), b, a);
  }
  switch (function) {
#define LAMINA_BINARY(Fn, name, exposure, value, tangent) \
  case Fn: return instantiated(#value, dtype, a, b);
#include "lamina/detail/binary_functions.def"
    case And: return text("{} & {}", a, b);
    case Or: return text("{} | {}", a, b);
    case Xor: return text("{} ^ {}", a, b);
    case ShiftRight: return text("({0})((u{0}){1} >> {2})", type_name(dtype), a, b);
    case Threefry: break;  // The builder expands it.
  }
  __builtin_unreachable();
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
    case Opcode::Reinterpret: return text("{}({})", dtype == int64 ? "lm_bits_of" : "lm_with_bits", name(0));
    case Opcode::MultiplyAdd:
      if (instruction.function == rounds_once)
        return text("fma{}({}, {}, {})", traits_of(dtype).c_suffix, name(0), name(1), name(2));
      return text("{}{} * {} {} {}", (instruction.function & negates_product) != 0 ? "-" : "", name(0), name(1),
                  (instruction.function & negates_addend) != 0 ? '-' : '+', name(2));
    case Opcode::Carry:
    case Opcode::Load:
    case Opcode::Store:
    case Opcode::Accumulate:
    case Opcode::Check: break;
  }
  __builtin_unreachable();
}

std::vector<std::string> inner_loop_head(const Declarations& stage, const Nest& nest, std::string_view guard) {
  std::vector<std::string> lines;
  for (const Id id : carries_in(nest.code))
    lines.push_back(
        text("{} {} = {};", type_name(nest.code[id].dtype), value_name(id), value_name(nest.code[id].operands[0])));
  const InnerLoop& loop = *nest.inner;
  std::string conditions = loop.condition == no_id ? "" : " && " + value_name(loop.condition);
  if (!guard.empty()) conditions += text(" && {}", guard);
  lines.push_back(
      text("for (int64_t {0} = 0; {0} < {1}{2}; ++{0}) {{", axis_name(loop.step), stage.extent(loop.step), conditions));
  return lines;
}

// One carry may be the next value of another, so all are read before any is assigned.
std::vector<std::string> inner_loop_tail(const Nest& nest) {
  const std::vector<Id> carries = carries_in(nest.code);
  std::vector<std::string> lines;
  lines.reserve(2 * carries.size());
  for (const Id id : carries)
    lines.push_back(text("const {} {}_next = {};", type_name(nest.code[id].dtype), value_name(id),
                         value_name(static_cast<Id>(nest.code[id].payload))));
  for (const Id id : carries) lines.push_back(text("{0} = {0}_next;", value_name(id)));
  return lines;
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
