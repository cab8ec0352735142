#pragma once

#include <concepts>

#include "src/primitives/tape_program.hpp"

// The three sweeps over a tape, for any algebra: numbers, lanes of them, another tape, or sets of inputs.
//
// Among slopes and tangents, -0 stands for a structural zero, and every other zero is +0. Sums then keep the two apart
// by themselves. A product (ScalarOp::Kind::Product) is -0 if either factor is, whatever the other holds.
namespace lamina::detail {

inline constexpr double structural_zero = -0.0;

template <class A, class Value = typename A::Value>
concept ValueAlgebra = requires(A& algebra, Value x) {
  { algebra.constant(1.0) } -> std::same_as<Value>;
  { algebra.apply(ScalarOp(BinaryFn::Add), x, x, x) } -> std::same_as<Value>;
};

// `scaled` takes any number, and `gated` a slope, which may be a structural zero.
template <class A, class Value = typename A::Value, class Tangent = typename A::Tangent>
concept TangentAlgebra = ValueAlgebra<A> && requires(A& algebra, Tangent t, Value x) {
  { algebra.none() } -> std::same_as<Tangent>;
  { algebra.sum(t, t) } -> std::same_as<Tangent>;
  { algebra.scaled(t, x) } -> std::same_as<Tangent>;
  { algebra.gated(t, x) } -> std::same_as<Tangent>;
  algebra.add_scaled(t, t, x);
};

// The slope of y = op(x) by one operand.
template <ValueAlgebra A, class Value = typename A::Value>
Value slope_of(A& algebra, const SlopeFormulas& formulas, ScalarOp op, std::size_t operand, const Value* x,
               const Value& y) {
  using enum ScalarOp::Kind;
  const SlopeFormula* formula = nullptr;
  switch (op.kind) {
    case Unary: formula = &formulas.unary[op.fn]; break;
    case Binary: formula = &formulas.binary[op.fn][operand]; break;
    case Fma: formula = &formulas.fma[operand]; break;
    case Convert: return algebra.constant(1);
    case Product: return x[1 - operand];
    case Select:
      if (operand == 0) break;
      return algebra.apply(Select, x[0], algebra.constant(operand == 1 ? 1 : structural_zero),
                           algebra.constant(operand == 1 ? structural_zero : 1));
    case Compare:
    case StopGradient: break;
  }
  if (formula == nullptr || !formula->exists) return algebra.constant(structural_zero);

  Value registers[SlopeFormula::max_registers];
  Value* next = registers;
  for (std::size_t k = 0; k < SlopeFormula::value_register; ++k) *next++ = x[k];
  *next++ = y;
  for (std::size_t k = 0; k < formula->constant_count; ++k) *next++ = algebra.constant(formula->constants[k]);
  for (const auto* step = formula->steps; step != formula->steps + formula->step_count; ++step)
    *next++ = algebra.apply(step->op, registers[step->a], registers[step->b], registers[step->c]);
  return algebra.apply(BinaryFn::Add, registers[formula->result], algebra.constant(0), y);
}

// Computes the value of each instruction, and unless `slopes` is null, those too, laid out like the tape's numbers.
template <ValueAlgebra A, std::invocable<std::size_t> Input, class Value = typename A::Value>
void evaluate(A& algebra, const TapeCode& tape, const Input& input, Value* values, Value* slopes) {
  const auto binary = [&](BinaryFn fn, const Value& a, const Value& b) { return algebra.apply(fn, a, b, b); };
  const auto negated = [&](const Value& x) { return algebra.apply(UnaryFn::Neg, x, x, x); };
  for (std::size_t i = 0, at = 0, inputs = 0; i < tape.size; ++i) {
    const TapeInstruction instruction = tape.instructions[i];
    const Value& a = values[instruction.a()];
    const Value& b = values[instruction.b()];
    Value& y = values[i];
    switch (instruction.op()) {
      case TapeOp::Input: y = input(inputs++); break;
      case TapeOp::Constant: y = algebra.constant(tape.numbers[at++]); break;
      case TapeOp::Add: y = binary(BinaryFn::Add, a, b); break;
      case TapeOp::Sub: y = binary(BinaryFn::Sub, a, b); break;
      case TapeOp::Neg: y = negated(a); break;
      case TapeOp::Mul:
        y = binary(BinaryFn::Mul, a, b);
        if (slopes != nullptr) slopes[at] = b, slopes[at + 1] = a;
        at += 2;
        break;
      case TapeOp::Div:
        y = binary(BinaryFn::Div, a, b);
        if (slopes != nullptr) {
          slopes[at] = binary(BinaryFn::Div, algebra.constant(1), b);
          slopes[at + 1] = negated(binary(BinaryFn::Div, y, b));
        }
        at += 2;
        break;
      case TapeOp::Shift: y = binary(BinaryFn::Add, a, algebra.constant(tape.numbers[at++])); break;
      case TapeOp::Scale: y = binary(BinaryFn::Mul, a, algebra.constant(tape.numbers[at++])); break;
      case TapeOp::Shrink: y = binary(BinaryFn::Div, a, algebra.constant(tape.numbers[at++])); break;
      case TapeOp::Apply1:
      case TapeOp::Apply2:
      case TapeOp::Apply3: {
        const double* header = tape.numbers + at++;
        const ScalarOp op = applied_op(*header);
        const Value x[] = {a, b, values[third_operand(*header)]};
        y = algebra.apply(op, x[0], x[1], x[2]);
        for (std::size_t k = 0; k < op.arity() && slopes != nullptr; ++k) {
          const bool is_fixed = tape.instructions[operand_of(instruction, header, k)].op() == TapeOp::Constant;
          slopes[at + k] =
              is_fixed ? algebra.constant(structural_zero) : slope_of(algebra, *tape.formulas, op, k, x, y);
        }
        at += op.arity();
      }
    }
  }
}

// A product with a constant 0 is a structural zero.
template <TangentAlgebra A, class Tangent = typename A::Tangent>
[[gnu::always_inline]] inline Tangent times_constant(A& algebra, const Tangent& t, double constant) {
  return constant == 0 ? algebra.none() : algebra.scaled(t, algebra.constant(constant));
}

// Forward mode: computes the tangent of each instruction.
template <TangentAlgebra A, std::invocable<std::size_t> Seed>
void push_tangents(A& algebra, const TapeCode& tape, const typename A::Value* slopes, const Seed& seed,
                   typename A::Tangent* tangents) {
  for (std::size_t i = 0, at = 0, inputs = 0; i < tape.size; ++i) {
    const TapeInstruction instruction = tape.instructions[i];
    const auto& a = tangents[instruction.a()];
    const auto& b = tangents[instruction.b()];
    auto& y = tangents[i];
    switch (instruction.op()) {
      case TapeOp::Input: y = seed(inputs++); break;
      case TapeOp::Constant: y = algebra.none(), ++at; break;
      case TapeOp::Add: y = algebra.sum(a, b); break;
      case TapeOp::Sub: y = algebra.sum(a, times_constant(algebra, b, -1)); break;
      case TapeOp::Neg: y = times_constant(algebra, a, -1); break;
      case TapeOp::Mul:
      case TapeOp::Div:
        y = algebra.sum(algebra.scaled(a, slopes[at]), algebra.scaled(b, slopes[at + 1])), at += 2;
        break;
      case TapeOp::Shift: y = a, ++at; break;
      case TapeOp::Scale: y = times_constant(algebra, a, tape.numbers[at++]); break;
      case TapeOp::Shrink: y = times_constant(algebra, a, 1 / tape.numbers[at++]); break;
      case TapeOp::Apply1:
      case TapeOp::Apply2:
      case TapeOp::Apply3: {
        const double* header = tape.numbers + at++;
        y = algebra.none();
        for (std::size_t k = 0; k < operand_count(instruction.op()); ++k)
          y = algebra.sum(y, algebra.gated(tangents[operand_of(instruction, header, k)], slopes[at++]));
      }
    }
  }
}

// Reverse mode: takes the adjoints of the outputs, among structural zeros, and calls deliver(input, its adjoint). It
// leaves structural zeros.
template <TangentAlgebra A, std::invocable<std::size_t, typename A::Tangent> Deliver>
void pull_adjoints(A& algebra, const TapeCode& tape, const typename A::Value* slopes, typename A::Tangent* adjoints,
                   const Deliver& deliver) {
  using enum TapeOp;
  const TapeInstruction* const instructions = tape.instructions;
  const double* const numbers = tape.numbers;
  for (std::size_t i = tape.size, at = tape.number_count, inputs = tape.input_count;;) {
    const TapeInstruction instruction = instructions[--i];
    const TapeOp op = instruction.op();
    const auto y = adjoints[i];
    adjoints[i] = algebra.none();
    auto& a = adjoints[instruction.a()];
    // In this order, tests are quicker than a jump table.
    if (op == Add) {
      a = algebra.sum(a, y);
      adjoints[instruction.b()] = algebra.sum(adjoints[instruction.b()], y);
    } else if (op == Sub) {
      a = algebra.sum(a, y);
      algebra.add_scaled(adjoints[instruction.b()], y, algebra.constant(-1));
    } else if (op == Mul || op == Div) {
      at -= 2;
      algebra.add_scaled(a, y, slopes[at]);
      algebra.add_scaled(adjoints[instruction.b()], y, slopes[at + 1]);
    } else if (op == Scale) {
      if (numbers[--at] != 0) [[likely]]
        algebra.add_scaled(a, y, algebra.constant(numbers[at]));
    } else if (op == Shift) {
      a = algebra.sum(a, y), --at;
    } else if (op == Neg || op == Shrink) {
      a = algebra.sum(a, times_constant(algebra, y, op == Neg ? -1 : 1 / numbers[--at]));
    } else if (op >= Apply1) {
      at -= number_count(op);
      for (std::size_t k = 0; k < operand_count(op); ++k) {
        auto& x = adjoints[operand_of(instruction, numbers + at, k)];
        x = algebra.sum(x, algebra.gated(y, slopes[at + 1 + k]));
      }
    } else {
      if (op == Input) deliver(--inputs, y);
      else --at;
      if (i == 0) return;  // The first has no operands.
    }
  }
}

}  // namespace lamina::detail
