// A tape may have millions of instructions, so they are arrays. Each is its position in a short list of named
// operations, three operands, and a number.
#include "transforms/saved/tapes.hpp"

#include "lamina/creation.hpp"
#include "src/core/dense.hpp"
#include "transforms/scalar/tape_writer.hpp"

namespace lamina::detail::saved {
namespace {

using Kind = ScalarOp::Kind;

constexpr std::array<std::string_view, 10> float64_operations{"input", "constant", "add",   "sub",   "neg",
                                                              "mul",   "div",      "shift", "scale", "shrink"};
constexpr std::array<std::string_view, 8> typed_operations{"unary",   "convert", "stop_gradient", "binary",
                                                           "compare", "product", "select",        "fma"};
static_assert(float64_operations.size() == static_cast<std::size_t>(TapeOp::Apply1) &&
              typed_operations.size() == static_cast<std::size_t>(Kind::Fma) + 1);

bool has_constant(TapeOp op) { return op == TapeOp::Constant || (op >= TapeOp::Shift && op <= TapeOp::Shrink); }

Json operation_json(TapeOp op, const double* numbers) {
  if (op < TapeOp::Apply1) return {{"op", float64_operations.at(static_cast<std::size_t>(op))}};
  const ScalarOp applied = applied_op(*numbers);
  Json json{{"op", typed_operations.at(static_cast<std::size_t>(applied.kind))}, {"dtype", saved_name(applied.dtype)}};
  if (applied.kind == Kind::Unary) json["function"] = saved_name(UnaryFn{applied.fn});
  if (applied.kind == Kind::Binary) json["function"] = saved_name(BinaryFn{applied.fn});
  if (applied.kind == Kind::Compare) json["function"] = saved_name(Comparison{applied.fn});
  return json;
}

// With the first number of an Apply.
std::pair<TapeOp, double> operation_in(const Json& json) {
  const auto position_in = [&](std::span<const std::string_view> names) {
    const auto found = std::ranges::find(names, json.at("op").get<std::string>());
    if (found == names.end()) fail_unknown_name("op", json["op"]);
    return found - names.begin();
  };
  if (!json.contains("dtype")) return {static_cast<TapeOp>(position_in(float64_operations)), 0};
  ScalarOp op(static_cast<Kind>(position_in(typed_operations)), named<DType>(json["dtype"]));
  if (op.kind == Kind::Unary) op = {named<UnaryFn>(json.at("function")), op.dtype};
  if (op.kind == Kind::Binary) op = {named<BinaryFn>(json.at("function")), op.dtype};
  if (op.kind == Kind::Compare) op = {named<Comparison>(json.at("function")), op.dtype};
  return {static_cast<TapeOp>(static_cast<std::size_t>(TapeOp::Apply1) + op.arity() - 1), apply_header(op, 0)};
}

}  // namespace

Json tape_json(const TapeProgram& tape, ArrayWriter& arrays) {
  const Tensor rows = Dense::empty({tape.code.size, 4}, int32);
  const Tensor constants = Dense::empty({tape.code.size}, float64);
  Json operations = Json::array();
  std::map<std::pair<TapeOp, std::uint32_t>, std::int32_t> positions;
  const double* numbers = tape.code.numbers;
  for (std::size_t i = 0; i < tape.code.size; ++i) {
    const TapeInstruction instruction = tape.code.instructions[i];
    const TapeOp op = instruction.op();
    const auto [entry, is_new] =
        positions.try_emplace({op, op < TapeOp::Apply1 ? 0 : applied_op(*numbers).code()}, operations.size());
    if (is_new) operations.push_back(operation_json(op, numbers));
    std::int32_t* const row = dense(rows).elements<std::int32_t>() + 4 * i;
    row[0] = entry->second;
    for (std::size_t k = 0; k < 3; ++k)
      row[1 + k] = k < operand_count(op) ? static_cast<std::int32_t>(operand_of(instruction, numbers, k)) : 0;
    dense(constants).elements<double>()[i] = has_constant(op) ? *numbers : 0;
    numbers += number_count(op);
  }
  return {{"operations", operations},
          {"instructions", arrays.add(rows)},
          {"numbers", arrays.add(constants)},
          {"outputs", tape.outputs}};
}

TapePtr tape_in(const Json& tape, const ArrayReader& arrays) {
  std::vector<std::pair<TapeOp, double>> operations;
  for (const Json& each : tape.at("operations")) operations.push_back(operation_in(each));
  const auto rows = arrays(tape.at("instructions")).to_vector<std::int32_t>();
  const auto constants = arrays(tape.at("numbers")).to_vector<double>();
  const auto earlier = [](std::size_t position, std::size_t count) {
    if (position >= count) fail<ValueError>("the kernel is damaged: a tape reads what it has not computed");
    return static_cast<std::uint32_t>(position);
  };
  TapeWriter writer;
  for (std::size_t i = 0; i < constants.size(); ++i) {
    const auto [op, header] = operations.at(rows.at(4 * i));
    std::array<std::uint32_t, 3> operands{};
    for (std::size_t k = 0; k < operand_count(op); ++k) operands.at(k) = earlier(rows.at(4 * i + 1 + k), i);
    const std::array<double, 4> numbers{has_constant(op) ? constants[i] : header};
    if (op == TapeOp::Input) writer.write_inputs(1);
    else writer.write_like(TapeInstruction::of(op), numbers.data(), operands);
  }
  std::vector<std::uint32_t> outputs;
  for (const Json& output : tape.at("outputs")) outputs.push_back(earlier(output.get<std::size_t>(), constants.size()));
  return std::make_shared<const TapeProgram>(writer.program(std::move(outputs)));
}

}  // namespace lamina::detail::saved
