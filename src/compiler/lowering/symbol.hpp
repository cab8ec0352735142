#pragma once

#include "src/compiler/ir/builder.hpp"

namespace lamina::detail::compiler {

// An item as a scalar for the algorithms of src/scalar: a float, an index or a condition.
struct Symbol {
  Builder* builder = nullptr;
  Id id = no_id;

  friend Symbol operator-(Symbol x) { return x.unary(UnaryFn::Neg); }
  friend Symbol operator!(Symbol x) { return x.unary(UnaryFn::Not); }
  friend Symbol abs(Symbol x) { return x.unary(UnaryFn::Abs); }
  friend Symbol sqrt(Symbol x) { return x.unary(UnaryFn::Sqrt); }
  friend Symbol log(Symbol x) { return x.unary(UnaryFn::Log); }

  friend Symbol operator+(Symbol a, Symbol b) { return a.binary(BinaryFn::Add, b); }
  friend Symbol operator-(Symbol a, Symbol b) { return a.binary(BinaryFn::Sub, b); }
  friend Symbol operator*(Symbol a, Symbol b) { return a.binary(BinaryFn::Mul, b); }
  friend Symbol operator/(Symbol a, Symbol b) { return a.binary(BinaryFn::Div, b); }
  friend Symbol both(Symbol a, Symbol b) { return a.binary(BinaryFn::And, b); }
  friend Symbol either(Symbol a, Symbol b) { return a.binary(BinaryFn::Or, b); }

  friend Symbol operator==(Symbol a, Symbol b) { return {a.builder, a.builder->equal(a.id, b.id)}; }
  friend Symbol operator<(Symbol a, Symbol b) { return {a.builder, a.builder->less(a.id, b.id)}; }
  friend Symbol is_nan(Symbol x) { return {x.builder, x.builder->is_nan(x.id)}; }
  friend Symbol select(Symbol condition, Symbol if_true, Symbol if_false) {
    return {condition.builder, condition.builder->select(condition.id, if_true.id, if_false.id)};
  }

  friend Symbol constant_like(double value, Symbol other) {
    return {other.builder, other.builder->constant_like(value, other.id)};
  }
  friend Symbol index_like(std::int64_t value, Symbol other) {
    return {other.builder, other.builder->constant(value, int32)};
  }
  friend Symbol in_float64(Symbol x) { return {x.builder, x.builder->convert(x.id, float64)}; }

  Symbol unary(UnaryFn fn) const { return {builder, builder->unary(fn, id)}; }
  Symbol binary(BinaryFn fn, Symbol other) const { return {builder, builder->binary(fn, id, other.id)}; }
};

}  // namespace lamina::detail::compiler
