#pragma once

#include "src/compiler/lowering/lowering.hpp"

namespace lamina::detail::compiler {

// An item as a scalar for the algorithms of src/scalar: a float, an index or a condition.
struct Symbol {
  Lowering* lowering = nullptr;
  Id id = no_id;

  friend Symbol operator-(Symbol x) { return x.unary(UnaryFn::Neg); }
  friend Symbol operator!(Symbol x) { return x.unary(UnaryFn::Not); }
  friend Symbol abs(Symbol x) { return x.unary(UnaryFn::Abs); }
  friend Symbol sqrt(Symbol x) { return x.unary(UnaryFn::Sqrt); }
  friend Symbol log(Symbol x) { return x.unary(UnaryFn::Log); }
  friend Symbol floor(Symbol x) { return x.unary(UnaryFn::Floor); }

  friend Symbol operator+(Symbol a, Symbol b) { return a.binary(BinaryFn::Add, b); }
  friend Symbol operator-(Symbol a, Symbol b) { return a.binary(BinaryFn::Sub, b); }
  friend Symbol operator*(Symbol a, Symbol b) { return a.binary(BinaryFn::Mul, b); }
  friend Symbol operator/(Symbol a, Symbol b) { return a.binary(BinaryFn::Div, b); }
  friend Symbol both(Symbol a, Symbol b) { return a.binary(BinaryFn::And, b); }
  friend Symbol either(Symbol a, Symbol b) { return a.binary(BinaryFn::Or, b); }

  friend Symbol operator==(Symbol a, Symbol b) { return {a.lowering, a.lowering->b.equal(a.id, b.id)}; }
  friend Symbol operator<(Symbol a, Symbol b) { return {a.lowering, a.lowering->b.less(a.id, b.id)}; }
  friend Symbol is_nan(Symbol x) { return {x.lowering, x.lowering->b.is_nan(x.id)}; }
  friend Symbol select(Symbol condition, Symbol if_true, Symbol if_false) {
    return {condition.lowering, condition.lowering->b.select(condition.id, if_true.id, if_false.id)};
  }

  friend Symbol constant_like(double value, Symbol other) {
    return {other.lowering, other.lowering->b.constant_like(value, other.id)};
  }
  friend Symbol index_like(std::int64_t value, Symbol other) {
    return {other.lowering, other.lowering->b.constant(value, int32)};
  }
  friend Symbol in_float64(Symbol x) { return x.to(float64); }

  friend bool surely(Symbol condition) { return condition.lowering->b.is_always(condition.id, 1); }
  template <class State, class Step>
  friend void repeat_until(Symbol is_done, const State& state, const Step& step) {
    std::vector<Id*> items;
    state([&](Symbol& carried) { items.push_back(&carried.id); });
    is_done.lowering->repeat_until(is_done.id, std::move(items), [&] { return step().id; });
  }

  Symbol to(DType dtype) const { return {lowering, lowering->b.convert(id, dtype)}; }
  Symbol unary(UnaryFn fn) const { return {lowering, lowering->b.unary(fn, id)}; }
  Symbol binary(BinaryFn fn, Symbol other) const { return {lowering, lowering->b.binary(fn, id, other.id)}; }
};

// Of float64.
Symbol exponent_of(Symbol x);
Symbol power_of_two(Symbol exponent);

}  // namespace lamina::detail::compiler
