#pragma once

#include "transforms/derivative_rules/dual.hpp"

// What the elementwise rules share. Their operands already have one type, so the hot ones bind primitives directly.
namespace lamina::detail::elementwise {

inline Tensor times(const Tensor& a, const Tensor& b) { return binary(BinaryFn::Mul, a, b); }
inline Tensor over(const Tensor& a, const Tensor& b) { return bind(Binary{BinaryFn::Div, Brackets::Formula}, a, b); }
inline Tensor twice(const Tensor& x) { return binary(BinaryFn::Add, x, x); }
inline Tensor negated(const Tensor& x) { return unary(UnaryFn::Neg, x); }

}  // namespace lamina::detail::elementwise
