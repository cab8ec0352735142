#include "lamina/detail/foreign.hpp"

#include <cmath>

#include "src/core/dense.hpp"
#include "src/dispatch/complex.hpp"
#include "src/dispatch/devices.hpp"
#include "src/ops/validation.hpp"

namespace lamina::detail {
namespace {

constexpr std::uint64_t no_elements = 0;  // Even an empty tensor has an address.

}  // namespace

LentMemory lend_memory(const char* caller, const Tensor& tensor) {
  const OpScope op(caller, tensor);
  Tensor x = read_value(tensor, "the tensor's memory is needed", "return it, and pass it on outside");
  if (x.device() != cpu) {
    if (dense(x).is_splat) x = row_major_copy_on_device(x);  // Its one element is in host memory.
    synchronize();
  }
  return {x, dense(x).data, x.shape(), dense(x).strides};
}

Tensor borrow_memory(const char* caller, const ForeignMemory& memory, std::shared_ptr<const void> keeper) {
  const OpScope op(caller);
  require_device(memory.device);
  if (memory.rank < 0) fail<ShapeError>("the number of dims is {}", memory.rank);
  require_valid_rank(memory.rank);
  if (memory.rank > 0 && memory.shape == nullptr) fail<ValueError>("the shape is a null pointer");
  const TensorType type{Shape(memory.shape, memory.shape + memory.rank), memory.dtype, memory.device};
  require_valid_shape(type.shape);
  Strides strides = row_major_strides(type.shape);
  if (numel_of(type.shape) == 0) return from_stored(Dense::kept_by(std::move(keeper), type, strides, &no_elements));

  double reach = 0;
  for (std::size_t axis = 0; axis < strides.size(); ++axis) {
    if (memory.strides != nullptr && type.shape[axis] > 1) strides[axis] = memory.strides[axis];
    reach += std::abs(static_cast<double>(strides[axis])) * static_cast<double>(type.shape[axis] - 1);
  }
  if (reach > static_cast<double>(max_numel)) fail<ValueError>("the strides {} reach past any memory", strides);
  if (memory.data == nullptr) fail<ValueError>("the data is a null pointer");
  const std::uintptr_t address = reinterpret_cast<std::uintptr_t>(memory.data) + memory.byte_offset;
  if (address % size_of(real_dtype(type.dtype)) != 0)
    fail<ValueError>("the data is not aligned for {}; copy it first", type.dtype);
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return from_stored(Dense::kept_by(std::move(keeper), type, strides, reinterpret_cast<const void*>(address)));
}

}  // namespace lamina::detail
