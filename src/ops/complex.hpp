#pragma once

#include "src/dispatch/complex.hpp"
#include "src/ops/building_blocks.hpp"

// Complex arithmetic and functions, in real ops. Nothing here validates. Each formula is analytic around every point
// at which it is chosen, so its derivatives are the function's, to any order.
namespace lamina::detail {

inline Tensor real_part(const Tensor& z) { return is_complex(z.dtype()) ? split_complex(z).re : z; }
Tensor conjugate(const Tensor& z);
// |z|^2
Tensor squared_modulus(const Tensor& z);

inline bool is_complex_arithmetic(BinaryFn fn) {
  return fn == BinaryFn::Add || fn == BinaryFn::Sub || fn == BinaryFn::Mul || fn == BinaryFn::Div;
}
// One of those, with a result of this type. A part that is 0 by its operand's kind, as in 2.0 or 2i, takes no
// arithmetic, and so makes no NaN of an infinity.
Tensor complex_arithmetic(const Binary& op, const Operand& a, const Operand& b, const TensorType& type);

// These are undefined for a function that has no complex form.
Tensor complex_function(UnaryFn fn, const Tensor& z);
Tensor complex_function(const Binary& op, const Tensor& a, const Tensor& b);

Tensor complex_power(const Tensor& z, const Scalar& exponent);
Tensor complex_sinc(const Tensor& z);

}  // namespace lamina::detail
