#pragma once

#include "transforms/scalar/scalar_value.hpp"

// What the operations on Reals and Bools do, under any layers.
namespace lamina::detail {

// The op in its own dtype. The result is labelled with the dtype and the device of `like`.
ScalarValue apply_op(ScalarOp op, ScalarValues operands, ScalarValue like);

// The elements of a floating or bool tensor, row-major.
std::vector<ScalarValue> elements_of(const Tensor& tensor);
// The shape has no dims or one.
Tensor to_tensor(ScalarValues numbers, const TensorType& type);
inline Tensor to_tensor(const ScalarValue& x, DType dtype) { return to_tensor({&x, 1}, {{}, dtype, x.device()}); }

// The insides of Real, Bool and their handle; see handle.cpp.
struct ScalarAccess {
  static ScalarValue read(ScalarFields fields) {
    return fields.place >= 0 ? std::bit_cast<ScalarValue>(fields) : read_box(fields);
  }
  static ScalarValue read_box(ScalarFields fields);
  template <OneOf<Real, Bool> T>
  static ScalarFields operand(const T& number) {
    return number.handle_.operand();
  }
  template <OneOf<Real, Bool> T>
  static ScalarValue read(const T& number) {
    return read(operand(number));
  }
  // For a new object.
  static ScalarFields fields_of(const ScalarValue& number);
  static Real real(const ScalarValue& number) { return Real(fields_of(number)); }
  static Real real(ScalarFields fields) { return Real(fields); }
};

}  // namespace lamina::detail
