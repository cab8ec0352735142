#pragma once

#include <initializer_list>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "src/core/dtypes.hpp"
#include "src/core/fail.hpp"
#include "src/dispatch/layer.hpp"
#include "src/dispatch/nan_watch.hpp"
#include "src/ops/building_blocks.hpp"

namespace lamina::detail {

[[noreturn]] void fail_mixed_devices(Device one, Device other);

// The first line of every op: `const OpScope op("gather", input, index);`. Until it ends, errors carry this name,
// unless an op further out has given its own. It checks that the tensors are usable and on one device.
class OpScope {
 public:
  template <class... Arguments>
  [[gnu::always_inline]] explicit OpScope(const char* name, const Arguments&... arguments)
      : is_outermost_(current_op == nullptr),
        context_(is_outermost_ ? name : current_op),
        watched_(is_outermost_ ? name : nullptr) {
    (admit(arguments), ...);
  }

  void admit(const Tensor& tensor) {
    const TensorImpl& impl = TensorAccess::impl(tensor);
    if (const Tracer* tracer = as_tracer(impl)) layer_of(*tracer);
    if (has_device_ && impl.type.device != device_) fail_mixed_devices(device_, impl.type.device);
    device_ = impl.type.device;
    has_device_ = true;
    watched_.add(tensor);
  }
  void admit(const Operand& operand) {
    if (operand.is_tensor()) admit(operand.tensor());
    else watched_.add(operand);
  }
  template <class T>
  void admit(const std::optional<T>& maybe) {
    if (maybe) admit(*maybe);
  }
  void admit(const std::vector<Tensor>& tensors) {
    for (const Tensor& tensor : tensors) admit(tensor);
  }

  // For an op whose result may have more dims than its arguments. Only the one that the user called is held to
  // max_dims.
  void limit_rank(std::int64_t rank) const {
    if (is_outermost_) require_valid_rank(rank);
  }

  // The device of the tensors; the CPU if there were none.
  Device device() const { return device_; }

 private:
  bool is_outermost_;
  ErrorContext context_;
  NanScope watched_;
  Device device_;
  bool has_device_ = false;
};

// A DeviceError unless the device exists.
void require_device(Device device);

// A dim as an axis below `rank`, or a ShapeError. As in PyTorch, rank 0 takes dims 0 and -1, and gives axis 0.
std::int64_t checked_axis(std::int64_t dim, std::int64_t rank);
// The same for a list, in its order. A repeated dim is a ValueError.
Axes checked_axes(const Dims& dims, std::int64_t rank);
// The ascending axes that a reduction covers: all for an empty list, and none for rank 0.
Axes reduced_axes(const Dims& dims, std::int64_t rank);

// Each is a DTypeError that names the parameter: "mask must be bool, got float64".
void require_bool(std::string_view parameter, const Tensor& x);
void require_integer(std::string_view parameter, const Tensor& x);
void require_floating(std::string_view parameter, const Tensor& x);
void require_inexact(std::string_view parameter, const Tensor& x);  // Floating or complex.
void require_same_dtype(std::string_view first_parameter, const Tensor& first, std::string_view second_parameter,
                        const Tensor& second);

// The dtype that operands mix to. A number counts only if its kind (bool < integer < float < complex) is above that of
// every tensor, and a 0-d tensor only if its kind is above that of every tensor with dims. Even then it widens no
// float.
DType promoted_dtype(std::span<const Operand> operands);
inline DType promoted_dtype(std::initializer_list<Operand> operands) { return promoted_dtype(std::span(operands)); }
inline DType floating_dtype(DType dtype) { return is_inexact(dtype) ? dtype : float64; }

// The shape that these broadcast to, or a ShapeError.
Shape common_shape(const Shape& a, const Shape& b);
Shape common_shape(std::initializer_list<Operand> operands);
// Broadcasts x to the shape, or throws a ShapeError that names the parameter.
Tensor checked_expand(std::string_view parameter, const Tensor& x, const Shape& shape);

// An operand converted and broadcast to a type that it is known to fit.
inline Tensor conform(const Operand& operand, const TensorType& type) {
  if (!operand.is_tensor()) return filled(type, operand.scalar());
  return expand_to(convert(operand.tensor(), type.dtype), type.shape);
}

// Binds Check. Each {} of the message is filled from the next of up to two `values`, broadcast to `ok`, at the first
// false element: check_values(ErrorKind::Index, ok, text("index {{}} is out of range for size {}", size), {index}).
void check_values(ErrorKind kind, const Tensor& ok, std::string_view message, const TensorList& values = {});

}  // namespace lamina::detail
