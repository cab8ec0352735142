#pragma once

#include <cstdint>
#include <initializer_list>

#include "src/ops/validation.hpp"

// What the elementwise ops share.
namespace lamina::detail {

inline Tensor to_floating(const Tensor& x) { return convert(x, floating_dtype(x.dtype())); }

inline bool fits_int32(const Scalar& number) { return static_cast<std::int32_t>(number.integer()) == number.integer(); }

// An operand as a tensor of the given type. It refers to the operand's own tensor if that already has the type.
class Conformed {
 public:
  Conformed(const Operand& operand, const Shape& shape, DType dtype, Device device) : tensor_(&made_) {
    if (operand.is_tensor() && operand.tensor().dtype() == dtype && operand.tensor().shape() == shape) {
      tensor_ = &operand.tensor();
      return;
    }
    if (dtype == int32 && !operand.is_tensor() && !fits_int32(operand.scalar()))
      fail<ValueError>("the number {} does not fit the tensor's int32; convert the tensor with to(int64)",
                       operand.scalar().integer());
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
