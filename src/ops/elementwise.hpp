#pragma once

#include <initializer_list>

#include "src/ops/validation.hpp"

// What the elementwise ops share.
namespace lamina::detail {

inline Tensor to_floating(const Tensor& x) { return convert(x, floating_dtype(x.dtype())); }

// Whether an integer dtype holds the number, which is an integer or a bool.
inline bool fits(const Scalar& number, DType dtype) {
  return number.integer() >> traits_of(dtype).digits == (number.integer() < 0 ? -1 : 0);
}

// An operand as a tensor of the given type. It refers to the operand's own tensor if that already has the type.
class Conformed {
 public:
  Conformed(const Operand& operand, const Shape& shape, DType dtype, Device device) : tensor_(&made_) {
    if (operand.is_tensor() && operand.tensor().dtype() == dtype && operand.tensor().shape() == shape) {
      tensor_ = &operand.tensor();
      return;
    }
    if (!operand.is_tensor() && is_integer(dtype) && !fits(operand.scalar(), dtype))
      fail<ValueError>("the number {} does not fit the tensor's {}; convert the tensor with to(int64)",
                       operand.scalar().integer(), dtype);
    made_ = conform(operand, {shape, dtype, device});
  }
  Conformed(const Operand& operand, const TensorType& type) : Conformed(operand, type.shape, type.dtype, type.device) {}
  Conformed(const Conformed&) = delete;
  Conformed& operator=(const Conformed&) = delete;
  ~Conformed() = default;

  const Tensor& operator*() const { return *tensor_; }

 private:
  Tensor made_;
  const Tensor* tensor_;
};

// The type that operands promote and broadcast to.
inline TensorType common_type(const OpScope& op, std::initializer_list<Operand> operands) {
  return {common_shape(operands), promoted_dtype(operands), op.device()};
}

inline TensorType floating_type(const TensorType& type) { return with_dtype(type, floating_dtype(type.dtype)); }

}  // namespace lamina::detail
