#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "lamina/detail/exposure.hpp"
#include "lamina/tensor.hpp"

namespace lamina {

// sqrt, exp, log, sin, tanh, sigmoid, erf and the like have a row each in the first table, and atan2, hypot, copysign
// and the like in the second.
#define LAMINA_UNARY(Fn, name, exposure, ...) LAMINA_IF_OP_##exposure(Tensor name(const Tensor& input);)
#include "lamina/detail/unary_functions.def"
#define LAMINA_BINARY(Fn, name, exposure, ...) \
  LAMINA_IF_OP_##exposure(Tensor name(const Operand& input, const Operand& other);)
#include "lamina/detail/binary_functions.def"

Tensor abs(const Tensor& input);
Tensor neg(const Tensor& input);
Tensor square(const Tensor& input);
Tensor floor(const Tensor& input);
Tensor ceil(const Tensor& input);
Tensor trunc(const Tensor& input);
Tensor round(const Tensor& input);  // Halves go to even.
Tensor sign(const Tensor& input);   // 0 for NaN.

// These give float64 for integers and bools.
Tensor reciprocal(const Tensor& input);
Tensor rsqrt(const Tensor& input);
Tensor digamma(const Tensor& input);
Tensor polygamma(std::int64_t n, const Tensor& input);
Tensor sinc(const Tensor& input);  // sin(pi x) / (pi x)
Tensor logit(const Tensor& input, std::optional<double> eps = none);

Tensor isnan(const Tensor& input);
Tensor isinf(const Tensor& input);
Tensor isfinite(const Tensor& input);
Tensor signbit(const Tensor& input);
Tensor logical_not(const Tensor& input);
Tensor bitwise_not(const Tensor& input);
Tensor nan_to_num(const Tensor& input, double nan = 0, std::optional<double> posinf = none,
                  std::optional<double> neginf = none);

// Binary ops broadcast and promote. A C++ number on either side does not widen the tensor's dtype.
Tensor add(const Operand& input, const Operand& other);
Tensor sub(const Operand& input, const Operand& other);
Tensor mul(const Operand& input, const Operand& other);
Tensor div(const Operand& input, const Operand& other);
Tensor floor_divide(const Operand& input, const Operand& other);
Tensor remainder(const Operand& input, const Operand& other);  // Has the sign of other.
Tensor fmod(const Operand& input, const Operand& other);       // Has the sign of input.
Tensor pow(const Operand& input, const Operand& exponent);
Tensor xlogy(const Operand& input, const Operand& other);
Tensor maximum(const Operand& input, const Operand& other);
Tensor minimum(const Operand& input, const Operand& other);
Tensor bitwise_and(const Operand& input, const Operand& other);
Tensor bitwise_or(const Operand& input, const Operand& other);
Tensor bitwise_xor(const Operand& input, const Operand& other);
Tensor logical_and(const Operand& input, const Operand& other);
Tensor logical_or(const Operand& input, const Operand& other);
Tensor logical_xor(const Operand& input, const Operand& other);
Tensor eq(const Operand& input, const Operand& other);
Tensor ne(const Operand& input, const Operand& other);
Tensor lt(const Operand& input, const Operand& other);
Tensor le(const Operand& input, const Operand& other);
Tensor gt(const Operand& input, const Operand& other);
Tensor ge(const Operand& input, const Operand& other);

// |input - other| <= atol + rtol |other|
Tensor isclose(const Tensor& input, const Tensor& other, double rtol = 1e-5, double atol = 1e-8,
               bool equal_nan = false);
bool allclose(const Tensor& input, const Tensor& other, double rtol = 1e-5, double atol = 1e-8, bool equal_nan = false);

// The side that is not selected adds nothing to a derivative, not even a NaN.
Tensor where(const Tensor& condition, const Operand& input, const Operand& other);
Tensor clamp(const Tensor& input, const std::optional<Operand>& min = none, const std::optional<Operand>& max = none);
Tensor lerp(const Tensor& input, const Tensor& end, const Operand& weight);

// The same values, as a constant for every derivative.
Tensor stop_gradient(const Tensor& input);

// Throws a ValueError with this message unless all of a bool tensor is true. It works under every transform.
void check(const Tensor& condition, std::string_view message);

inline Tensor operator+(const Tensor& a) { return a; }
inline Tensor operator-(const Tensor& a) { return neg(a); }
inline Tensor operator~(const Tensor& a) { return bitwise_not(a); }
inline Tensor operator!(const Tensor& a) { return logical_not(a); }

inline Tensor operator+(const Operand& a, const Operand& b) { return add(a, b); }
inline Tensor operator-(const Operand& a, const Operand& b) { return sub(a, b); }
inline Tensor operator*(const Operand& a, const Operand& b) { return mul(a, b); }
inline Tensor operator/(const Operand& a, const Operand& b) { return div(a, b); }
inline Tensor operator%(const Operand& a, const Operand& b) { return remainder(a, b); }
inline Tensor operator&(const Operand& a, const Operand& b) { return bitwise_and(a, b); }
inline Tensor operator|(const Operand& a, const Operand& b) { return bitwise_or(a, b); }
inline Tensor operator^(const Operand& a, const Operand& b) { return bitwise_xor(a, b); }
inline Tensor operator==(const Operand& a, const Operand& b) { return eq(a, b); }
inline Tensor operator!=(const Operand& a, const Operand& b) { return ne(a, b); }
inline Tensor operator<(const Operand& a, const Operand& b) { return lt(a, b); }
inline Tensor operator<=(const Operand& a, const Operand& b) { return le(a, b); }
inline Tensor operator>(const Operand& a, const Operand& b) { return gt(a, b); }
inline Tensor operator>=(const Operand& a, const Operand& b) { return ge(a, b); }

}  // namespace lamina
