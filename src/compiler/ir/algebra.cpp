// The builder's constant folding and algebraic simplification. Apart from products with a constant 0, each rewrite
// keeps every bit of the result.
#include <cmath>

#include "src/compiler/ir/builder.hpp"
#include "src/core/bits.hpp"
#include "src/scalar/threefry.hpp"

namespace lamina::detail::compiler {
namespace {

bool commutes(BinaryFn fn) {
  using enum BinaryFn;
  return fn == Add || fn == Mul || fn == And || fn == Or || fn == Xor;
}

// A power of two, well within the range of every floating dtype.
bool has_exact_reciprocal(double x, DType dtype) {
  int exponent = 0;
  return is_floating(dtype) && std::abs(std::frexp(x, &exponent)) == 0.5 && std::abs(exponent) < 100;
}

template <class T>
std::optional<T> evaluate(BinaryFn fn, T a, T b) {
  using enum BinaryFn;
  if constexpr (std::floating_point<T>) {
    if (fn == Add) return a + b;
    if (fn == Sub) return a - b;
    if (fn == Mul) return a * b;
    if (fn == Div) return a / b;
  } else {
    const auto x = static_cast<std::uint64_t>(a);
    const auto y = static_cast<std::uint64_t>(b);
    if (fn == Add) return static_cast<T>(x + y);
    if (fn == Sub) return static_cast<T>(x - y);
    if (fn == Mul) return static_cast<T>(x * y);
    if (fn == And) return static_cast<T>(x & y);
    if (fn == Or) return static_cast<T>(x | y);
    if (fn == Xor) return static_cast<T>(x ^ y);
    if (fn == Max) return std::max(a, b);
    if (fn == Min) return std::min(a, b);
  }
  return none;
}

template <class T>
bool evaluate(Comparison fn, T a, T b) {
  if (fn == Comparison::Eq) return a == b;
  if (fn == Comparison::Ne) return a != b;
  return fn == Comparison::Lt ? a < b : a <= b;
}

// An int32 item as a scalar::Word.
struct WordItem {
  WordItem with(BinaryFn fn, Id other) const { return {b, b->binary(fn, id, other)}; }
  WordItem with_constant(BinaryFn fn, std::uint32_t value) const {
    return with(fn, b->constant(static_cast<std::int32_t>(value), int32));
  }
  WordItem operator+(WordItem other) const { return with(BinaryFn::Add, other.id); }
  WordItem operator^(WordItem other) const { return with(BinaryFn::Xor, other.id); }
  WordItem operator+(std::uint32_t value) const { return with_constant(BinaryFn::Add, value); }
  WordItem operator^(std::uint32_t value) const { return with_constant(BinaryFn::Xor, value); }
  friend WordItem rotated_left(WordItem x, int by) {
    const WordItem shifted = x.with_constant(BinaryFn::Mul, 1U << by);
    return shifted.with(BinaryFn::Or, x.with_constant(BinaryFn::ShiftRight, 32 - by).id);
  }

  Builder* b;
  Id id;
};

Id threefry(Builder& b, Id key, Id counter) {
  const auto halves = [&](Id x) {
    const Id high = b.binary(BinaryFn::ShiftRight, x, b.constant(32, int64));
    return std::pair{WordItem{&b, b.convert(x, int32)}, WordItem{&b, b.convert(high, int32)}};
  };
  const auto [low_key, high_key] = halves(key);
  auto [x, y] = halves(counter);
  scalar::threefry(low_key, high_key, x, y);
  const std::int64_t words = std::int64_t{1} << 32;
  return b.either(b.multiply(b.convert(y.id, int64), b.constant(words, int64)),
                  b.both(b.convert(x.id, int64), b.constant(words - 1, int64)));
}

// By squaring. A negative exponent gives 1 / base^-exponent, truncated.
Id integer_power(Builder& b, Id base, Id exponent) {
  const auto number = [&](std::int64_t value) { return b.constant_like(value, base); };
  const auto has_bit = [&](std::size_t bit) {
    return b.compare(Comparison::Ne, b.both(exponent, number(std::int64_t{1} << bit)), number(0));
  };
  Id power = number(1);
  Id factor = base;
  for (std::size_t bit = 0; bit + 1 < 8 * size_of(b.dtype(base)); ++bit) {
    power = b.select(has_bit(bit), b.multiply(power, factor), power);
    factor = b.multiply(factor, factor);
  }
  const Id is_unit = b.equal(b.unary(UnaryFn::Abs, base), number(1));
  return b.select(b.less(exponent, number(0)), b.select(is_unit, b.select(has_bit(0), base, number(1)), number(0)),
                  power);
}

}  // namespace

std::optional<Id> Builder::argument_of(UnaryFn fn, Id id) const {
  const Instruction& instruction = flow.items[id].instruction;
  if (!instruction.is(fn)) return none;
  return instruction.operands[0];
}

Id Builder::unary(UnaryFn fn, Id x) {
  using enum UnaryFn;
  const DType type = dtype(x);
  const std::optional<Scalar> number = known(x);
  switch (fn) {
    case Square: return multiply(x, x);
    case Gaussian: return unary(Exp, unary(Neg, multiply(x, x)));
    case OneMinusSquare: return multiply(subtract(constant(1, type), x), add(constant(1, type), x));
    case Displacement: return structural_zero(type);
    case Sign: return subtract(convert(less(constant(0, type), x), type), convert(less(x, constant(0, type)), type));
    case Not:
      if (number) return binary(BinaryFn::Xor, x, constant(-1, type));
      if (const std::optional<Id> inner = argument_of(Not, x)) return *inner;
      break;
    case Neg:
      if (is_structural_zero(x)) return x;
      if (number) return is_floating(type) ? constant(-number->to_double(), type) : subtract(constant(0, type), x);
      if (const std::optional<Id> inner = argument_of(Neg, x)) return *inner;
      break;
    case Abs:
      if (number && is_floating(type)) return constant(std::abs(number->to_double()), type);
      break;
    default: break;
  }
  return compute(Opcode::Unary, type, code_of(fn), {x, no_id, no_id, no_id});
}

std::optional<Id> Builder::fold(BinaryFn fn, Id a, Id b) {
  if (!known(a) || !known(b)) return none;
  return with_element_type(dtype(a), [&]<class T>() -> std::optional<Id> {
    const std::optional<T> result = evaluate(fn, scalar_as<T>(*known(a)), scalar_as<T>(*known(b)));
    if (!result) return none;
    return constant_like(*result, a);
  });
}

bool Builder::is_mask(Id id) const {
  const Instruction& instruction = flow.items[id].instruction;
  return instruction.opcode == Opcode::Select && SelectRole{instruction.function} == SelectRole::Mask;
}

// (m ? x : 0) + (m ? y : 0) is m ? x + y : 0, and a + (m ? x y : 0) is m ? a + x y : a. The sum can then absorb
// products.
std::optional<Id> Builder::add_under_mask(BinaryFn fn, Id a, Id masked, Brackets brackets) {
  if (!is_mask(masked)) return none;
  const Instruction mask = flow.items[masked].instruction;
  if (const auto other = flow.items[a].instruction.operands; is_mask(a) && other[0] == mask.operands[0])
    return select(other[0], binary(fn, other[1], mask.operands[1], brackets), other[2]);
  if (const std::optional<Id> opposite = argument_of(UnaryFn::Neg, mask.operands[1])) {
    const Id flipped = select(mask.operands[0], *opposite, mask.operands[2]);
    return add_under_mask(fn == BinaryFn::Add ? BinaryFn::Sub : BinaryFn::Add, a, flipped, brackets);
  }
  if (flow.items[mask.operands[1]].instruction.opcode != Opcode::Binary ||
      flow.items[mask.operands[1]].axes != flow.items[masked].axes)
    return none;
  const Id sum = compute(Opcode::Binary, dtype(a), code_of(fn), {a, mask.operands[1], no_id, no_id}, brackets);
  return select(mask.operands[0], sum, a);
}

// If the function commutes and one operand is constant, that is b.
std::optional<Id> Builder::simplify(BinaryFn fn, Id a, Id b, Brackets brackets) {
  using enum BinaryFn;
  const auto is_zero_of_sign = [&](bool negative) {
    return is_always(b, 0) && std::signbit(known(b)->to_double()) == negative;
  };
  const std::optional<Id> minus_a = argument_of(UnaryFn::Neg, a);
  const std::optional<Id> minus_b = argument_of(UnaryFn::Neg, b);
  switch (fn) {
    case Add:
      if (is_structural_zero(a)) return b;
      if (is_structural_zero(b) || is_zero_of_sign(true)) return a;
      if (minus_b) return binary(Sub, a, *minus_b, brackets);
      if (minus_a) return binary(Sub, b, *minus_a, brackets);
      if (const std::optional<Id> sum = add_under_mask(Add, a, b, brackets)) return sum;
      return add_under_mask(Add, b, a, brackets);
    case Sub:
      if (is_zero_of_sign(false)) return a;
      if (is_structural_zero(a) && !known(b)) return unary(UnaryFn::Neg, b);
      if (minus_b) return binary(Add, a, *minus_b, brackets);
      return add_under_mask(Sub, a, b, brackets);
    case Mul:
    case Div:
      if (fn == Mul ? is_always(a, 0) || is_always(b, 0) : is_structural_zero(a)) return structural_zero(dtype(a));
      if (is_always(b, 1)) return a;
      if (is_always(b, -1)) return unary(UnaryFn::Neg, a);
      if (fn == Div && !known(a) && known(b) && has_exact_reciprocal(known(b)->to_double(), dtype(b)))
        return multiply(a, constant_like(1 / known(b)->to_double(), b));
      // A sign moves outwards, where a sum absorbs it.
      if (is_floating(dtype(a)) && (minus_a || minus_b) && flow.items[a].axes == flow.items[b].axes)
        return unary(UnaryFn::Neg, minus_a ? binary(fn, *minus_a, b, brackets) : binary(fn, a, *minus_b, brackets));
      break;
    case And:
    case Or:
      if (a == b) return a;
      if (is_always(b, 0)) return fn == And ? b : a;
      if (dtype(b) == boolean && is_always(b, 1)) return fn == And ? a : b;
      break;
    case Max:
    case Min:
      if (a == b) return a;
      break;
    case Pow:
      if (is_always(b, 1)) return a;
      if (is_always(b, 2)) return multiply(a, a);
      if (is_structural_zero(a) && known(b) && known(b)->to_double() > 0) return a;
      break;
    default: break;
  }
  return none;
}

// The functions that printers need not know.
std::optional<Id> Builder::expand(BinaryFn fn, Id a, Id b) {
  using enum BinaryFn;
  const DType type = dtype(a);
  const auto number = [&](std::int64_t value) { return constant(value, type); };
  const auto guarded = [&](Id is_special, Id special, std::int64_t harmless) {
    const Id safe = select(is_special, number(harmless), b);
    return select(is_special, special, compute(Opcode::Binary, type, code_of(fn), {a, safe, no_id, no_id}));
  };
  if (fn == AtLeast || fn == AtMost) return binary(fn == AtLeast ? Max : Min, a, b);
  if (fn == Gate) return select(compare(Comparison::Le, a, number(0)), number(0), b);
  if (fn == LeakyRelu) return multiply(a, select(less(number(0), a), number(1), b));
  if (fn == XLogY) return multiply(a, unary(UnaryFn::Log, b));
  if (is_floating(type)) return none;
  if (type == boolean && (fn == Add || fn == Max)) return either(a, b);
  if (type == boolean && (fn == Mul || fn == Min)) return both(a, b);
  if (fn == Threefry) return threefry(*this, a, b);
  if (fn == Pow) return integer_power(*this, a, b);
  if (fn == Div || fn == Fmod)
    return guarded(either(equal(b, number(0)), equal(b, number(-1))), fn == Div ? multiply(a, b) : number(0), 1);
  if (fn == ShiftRight) {
    const auto last_bit = static_cast<std::int64_t>(8 * size_of(type) - 1);
    return guarded(either(less(b, number(0)), less(number(last_bit), b)), number(0), 0);
  }
  return none;
}

Id Builder::binary(BinaryFn fn, Id a, Id b, Brackets brackets) {
  if (commutes(fn) && std::pair(known(a).has_value(), a) > std::pair(known(b).has_value(), b)) std::swap(a, b);
  if (const std::optional<Id> expanded = expand(fn, a, b)) return *expanded;
  if (const std::optional<Id> simpler = simplify(fn, a, b, brackets)) return *simpler;
  if (const std::optional<Id> folded = fold(fn, a, b)) return *folded;
  return compute(Opcode::Binary, dtype(a), code_of(fn), {a, b, no_id, no_id}, brackets);
}

Id Builder::compare(Comparison fn, Id a, Id b, Brackets brackets) {
  if (known(a) && known(b)) {
    const auto holds = [&]<class T>() { return evaluate(fn, scalar_as<T>(*known(a)), scalar_as<T>(*known(b))); };
    return constant(with_element_type(dtype(a), holds), boolean);
  }
  if (a == b && !is_floating(dtype(a))) return constant(evaluate(fn, 0, 0), boolean);
  if (dtype(a) == boolean && fn == Comparison::Lt) return both(unary(UnaryFn::Not, a), b);
  if (dtype(a) == boolean && fn == Comparison::Le) return either(unary(UnaryFn::Not, a), b);
  return compute(Opcode::Compare, boolean, code_of(fn), {a, b, no_id, no_id}, brackets);
}

Id Builder::select(Id condition, Id if_true, Id if_false) {
  if (known(condition)) return is_always(condition, 1) ? if_true : if_false;
  if (if_true == if_false) return if_true;
  const bool masks = is_floating(dtype(if_false)) && is_structural_zero(if_false);
  if (const std::optional<Id> opposite = argument_of(UnaryFn::Not, condition); opposite && !masks)
    return select(*opposite, if_false, if_true);
  if (dtype(if_true) == boolean)
    return either(both(condition, if_true), both(unary(UnaryFn::Not, condition), if_false));
  if (is_always(if_true, 0) && is_always(if_false, 0) && (is_structural_zero(if_true) || is_structural_zero(if_false)))
    return structural_zero(dtype(if_true));
  const auto chooses_alike = [&](Id id) {
    return flow.items[id].instruction.opcode == Opcode::Select && flow.items[id].instruction.operands[0] == condition;
  };
  if (chooses_alike(if_false)) return select(condition, if_true, flow.items[if_false].instruction.operands[2]);
  if (masks && chooses_alike(if_true)) return select(condition, flow.items[if_true].instruction.operands[1], if_false);
  if (masks && known(if_true))
    if (const std::optional<Id> table = masked_constant(condition, if_true)) return *table;
  return compute(Opcode::Select, dtype(if_true), code_of(masks ? SelectRole::Mask : SelectRole::Choice),
                 {condition, if_true, if_false, no_id});
}

Id Builder::fma(Id a, Id b, Id c) {
  if (is_always(a, 0) || is_always(b, 0)) return c;
  if (is_structural_zero(c)) return multiply(a, b);
  return compute(Opcode::MultiplyAdd, dtype(a), rounds_once, {a, b, c, no_id});
}

Id Builder::convert(Id x, DType type) {
  if (dtype(x) == type) return x;
  if (is_floating(dtype(x)) && is_structural_zero(x)) return structural_zero(type);
  if (const std::optional<Scalar> number = known(x)) return constant(*number, type);
  if (type == boolean) return compare(Comparison::Ne, x, constant_like(0, x));
  return compute(Opcode::Convert, type, 0, {x, no_id, no_id, no_id});
}

Id Builder::rebuild(Id item, const std::array<Id, 4>& operands) {
  const Instruction& instruction = flow.items[item].instruction;
  return compute(instruction.opcode, instruction.dtype, instruction.function, operands, flow.items[item].brackets);
}

}  // namespace lamina::detail::compiler
