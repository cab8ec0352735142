// Runs the sweeps on symbols, which writes them down as another tape.
#include "transforms/scalar/derived_tape.hpp"

#include <algorithm>
#include <bit>
#include <unordered_map>

#include "src/core/lists.hpp"
#include "src/cpu/tape.hpp"
#include "src/primitives/tape_sweeps.hpp"
#include "transforms/scalar/tape_writer.hpp"

namespace lamina::detail {
namespace {

class Symbols {
 public:
  using Value = TapeOperand;
  using Tangent = TapeOperand;

  explicit Symbols(std::size_t inputs) {
    writer_.cursor.has_values = false;
    writer_.write_inputs(inputs);
  }

  static Value input(std::size_t k) { return {0, static_cast<std::uint32_t>(k)}; }
  static Value constant(double number) { return {number}; }
  Value apply(ScalarOp op, Value a, Value b, Value c) {
    const std::array x{a, b, c};
    const auto operands = std::span(x).first(op.arity());
    if (!std::ranges::all_of(operands, &Value::is_constant)) return {0, writer_.write(op, operands, 0)};
    return {host::best_tape_kernels().apply(op, std::array{a.value, b.value, c.value}.data())};
  }
  Value binary(ScalarOp op, Value a, Value b) { return apply(op, a, b, b); }

  static Tangent none() { return {structural_zero}; }
  static bool is_none(Tangent t) { return t.is_constant() && t.value == 0 && std::signbit(t.value); }
  Tangent sum(Tangent a, Tangent b) {
    if (is_none(a) || is_none(b)) return is_none(a) ? b : a;
    return binary(BinaryFn::Add, a, b);
  }
  Tangent scaled(Tangent t, Value factor) { return is_none(t) ? t : gated(t, binary(BinaryFn::Add, factor, {0})); }
  void add_scaled(Tangent& total, Tangent t, Value factor) { total = sum(total, scaled(t, factor)); }
  Tangent gated(Tangent t, Value slope) {
    if (is_none(t) || is_none(slope)) return none();
    return slope.is_constant() && slope.value == 1 ? t : binary(ScalarOp::Kind::Product, t, slope);
  }

  TapePtr finish(std::span<const Value> outputs) {
    const auto positions =
        list_of<std::vector<std::uint32_t>>(outputs, [&](Value y) { return writer_.position_of(y); });
    return std::make_shared<const TapeProgram>(writer_.program(positions));
  }

 private:
  TapeWriter writer_;
};

// A product of two multiples of one hypot(a, b) is smooth at the origin, where the chain rule would lose its second
// derivative. So it gets that of its spelling with a a + b b, as in transforms/provenance/roots.cpp.
class SymbolsWithSmoothSquares : public Symbols {
 public:
  using Symbols::Symbols;

  // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method): a sweep takes its algebra as a template argument.
  Value apply(ScalarOp op, Value a, Value b, Value c) {
    using enum BinaryFn;
    const Value y = Symbols::apply(op, a, b, c);
    if (y.is_constant()) return y;
    const std::optional<Multiple> of_a = multiple_in(a);
    const std::optional<Multiple> of_b = op.is(Mul) ? multiple_in(b) : std::nullopt;
    if (op.is(Hypot)) {
      multiples_[y.position] = {y.position, a, b, constant(1)};
    } else if (of_a && of_b && of_a->root == of_b->root) {
      return with_slopes_of(y, binary(Mul, of_a->factor, binary(Mul, of_b->factor, squares(*of_a))));
    } else if (of_a && op.is(Pow) && b.is_constant() && b.value > 0 && std::fmod(b.value, 2) == 0) {
      const Value square = binary(Mul, of_a->factor, binary(Mul, of_a->factor, squares(*of_a)));
      return with_slopes_of(y, binary(Pow, square, constant(b.value / 2)));
    } else if (of_a && (op.is(Mul) || op.is(Div) || op.is(UnaryFn::Neg))) {
      multiples_[y.position] = {of_a->root, of_a->a, of_a->b, Symbols::apply(op, of_a->factor, b, c)};
    } else if (of_b) {
      multiples_[y.position] = {of_b->root, of_b->a, of_b->b, binary(op, a, of_b->factor)};
    }
    return y;
  }

 private:
  struct Multiple {
    std::uint32_t root;
    Value a, b, factor;
  };

  std::optional<Multiple> multiple_in(Value x) const {
    const auto found = multiples_.find(x.position);
    return found != multiples_.end() ? std::optional(found->second) : std::nullopt;
  }
  Value squares(const Multiple& x) {
    return binary(BinaryFn::Add, apply(BinaryFn::Mul, x.a, x.a, x.a), apply(BinaryFn::Mul, x.b, x.b, x.b));
  }
  Value with_slopes_of(Value y, Value smooth) {
    return binary(BinaryFn::Add, binary(ScalarOp::Kind::StopGradient, y, y),
                  binary(UnaryFn::Displacement, smooth, smooth));
  }

  std::unordered_map<std::uint32_t, Multiple> multiples_;
};

std::vector<TapeOperand> at_outputs(const TapeProgram& tape, const std::vector<TapeOperand>& values) {
  return list_of<std::vector<TapeOperand>>(tape.outputs, [&](std::uint32_t output) { return values[output]; });
}

TapePtr with_smooth_squares(const TapePtr& tape) {
  const TapeCode& code = tape->code;
  bool has_root = false;
  for (std::size_t i = 0, at = 0; i < code.size && !has_root; at += number_count(code.instructions[i++].op()))
    has_root = code.instructions[i].op() == TapeOp::Apply2 && applied_op(code.numbers[at]).is(BinaryFn::Hypot);
  if (!has_root) return tape;
  SymbolsWithSmoothSquares symbols(code.input_count);
  std::vector<TapeOperand> values(code.size);
  evaluate(symbols, code, Symbols::input, values.data(), static_cast<TapeOperand*>(nullptr));
  return symbols.finish(at_outputs(*tape, values));
}

}  // namespace

TapePtr tape_of(const TapeSlope& op) {
  const TapePtr tape = with_smooth_squares(op.tape);
  const TapeCode& code = tape->code;
  const std::size_t seeds = op.transposed ? tape->outputs.size() : code.input_count;
  Symbols symbols(code.input_count + 2 * seeds);
  std::vector<TapeOperand> values(code.size);
  std::vector<TapeOperand> slopes(code.number_count);
  evaluate(symbols, code, Symbols::input, values.data(), slopes.data());

  const auto seed = [&](std::size_t k) {
    const TapeOperand number = symbols.binary(BinaryFn::Add, Symbols::input(code.input_count + seeds + k), {0});
    return symbols.apply(ScalarOp::Kind::Select, Symbols::input(code.input_count + k), number, Symbols::none());
  };
  std::ranges::fill(values, Symbols::none());
  if (!op.transposed) {
    push_tangents(symbols, code, slopes.data(), seed, values.data());
    return symbols.finish(at_outputs(*tape, values));
  }
  for (std::size_t k = 0; k < seeds; ++k) values[tape->outputs[k]] = symbols.sum(values[tape->outputs[k]], seed(k));
  std::vector<TapeOperand> results(code.input_count);
  pull_adjoints(symbols, code, slopes.data(), values.data(), [&](std::size_t k, TapeOperand x) { results[k] = x; });
  return symbols.finish(results);
}

}  // namespace lamina::detail
