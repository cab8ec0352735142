#include "src/ops/validation.hpp"

#include <array>

#include "src/cuda/devices.hpp"

namespace lamina::detail {
namespace {

// How little an operand's width matters: a tensor with dims, a 0-d tensor, a number.
std::size_t weakness(const Operand& operand) {
  if (!operand.is_tensor()) return 2;
  return operand.tensor().ndim() == 0 ? 1 : 0;
}

DType operand_dtype(const Operand& operand) {
  if (operand.is_tensor()) return operand.tensor().dtype();
  if (is_complex(operand.scalar().dtype())) return complex128;
  return is_floating(operand.scalar().dtype()) ? float64 : operand.scalar().dtype();
}

}  // namespace

void fail_mixed_devices(Device one, Device other) {
  fail<DeviceError>("the tensors must be on one device, got {} and {}; move one with to(device)", one, other);
}

void require_device(Device device) {
  if (device != cpu) gpu::driver_of(device);
}

std::int64_t checked_axis(std::int64_t dim, std::int64_t rank) {
  const std::int64_t count = std::max<std::int64_t>(rank, 1);
  if (dim < -count || dim >= count)
    fail<ShapeError>("dim {} is out of range; it must be from {} to {}", dim, -count, count - 1);
  return dim < 0 ? dim + count : dim;
}

Axes checked_axes(const Dims& dims, std::int64_t rank) {
  Axes axes;
  for (const std::int64_t dim : dims) {
    const std::int64_t axis = checked_axis(dim, rank);
    if (contains(axes, axis)) fail<ValueError>("dim {} appears more than once in {}", axis, dims);
    axes.push_back(axis);
  }
  return axes;
}

Axes reduced_axes(const Dims& dims, std::int64_t rank) {
  if (dims.empty()) return axis_range(0, rank);
  Axes axes = checked_axes(dims, rank);
  std::ranges::sort(axes);
  return rank == 0 ? Axes() : axes;
}

void require_bool(std::string_view parameter, const Tensor& x) {
  if (x.dtype() != boolean) fail<DTypeError>("{} must be bool, got {}", parameter, x.dtype());
}

void require_integer(std::string_view parameter, const Tensor& x) {
  if (!is_integer(x.dtype()))
    fail<DTypeError>("{} must be {}, got {}", parameter, dtypes_of_kinds({DTypeKind::Integer}), x.dtype());
}

void require_floating(std::string_view parameter, const Tensor& x) {
  if (!is_floating(x.dtype())) fail<DTypeError>("{} must be {}, got {}", parameter, floating_dtypes(), x.dtype());
}

void require_inexact(std::string_view parameter, const Tensor& x) {
  if (!is_inexact(x.dtype()))
    fail<DTypeError>("{} must be {}, got {}", parameter, dtypes_of_kinds({DTypeKind::Floating, DTypeKind::Complex}),
                     x.dtype());
}

void require_same_dtype(std::string_view first_parameter, const Tensor& first, std::string_view second_parameter,
                        const Tensor& second) {
  if (first.dtype() != second.dtype())
    fail<DTypeError>("{} and {} must have one dtype, got {} and {}; convert one with to(dtype)", first_parameter,
                     second_parameter, first.dtype(), second.dtype());
}

DType promoted_dtype(std::span<const Operand> operands) {
  std::array<DType, 3> by_weakness{boolean, boolean, boolean};
  for (const Operand& operand : operands) {
    DType& highest = by_weakness[weakness(operand)];
    highest = promote_types(highest, operand_dtype(operand));
  }
  DType result = boolean;
  for (const DType dtype : by_weakness)
    if (traits_of(dtype).kind > traits_of(result).kind) result = is_floating(result) ? complex_dtype(result) : dtype;
  return result;
}

Shape common_shape(const Shape& a, const Shape& b) {
  if (a == b) return a;
  std::optional<Shape> shape = broadcast_shapes(a, b);
  if (!shape)
    fail<ShapeError>("shapes {} and {} do not broadcast; counting from the end, sizes must be equal or 1", a, b);
  require_valid_shape(*shape);
  return std::move(*shape);
}

Shape common_shape(std::initializer_list<Operand> operands) {
  Shape shape;
  for (const Operand& operand : operands)
    if (operand.is_tensor())
      shape = shape.empty() ? operand.tensor().shape() : common_shape(shape, operand.tensor().shape());
  return shape;
}

Tensor checked_expand(std::string_view parameter, const Tensor& x, const Shape& shape) {
  if (broadcast_shapes(x.shape(), shape) != shape)
    fail<ShapeError>("{} has shape {}, which does not broadcast to {}", parameter, x.shape(), shape);
  return expand_to(x, shape);
}

void check_values(ErrorKind kind, const Tensor& ok, std::string_view message, const TensorList& values) {
  TensorList inputs{ok};
  for (const Tensor& value : values) inputs.push_back(expand_to(value, ok.shape()));
  bind_all(Check{kind, error_message(message)}, inputs);
}

}  // namespace lamina::detail
