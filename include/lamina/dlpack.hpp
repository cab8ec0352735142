#pragma once

#include <dlpack/dlpack.h>

#include <concepts>
#include <memory>
#include <string>
#include <type_traits>

#include "lamina/detail/foreign.hpp"
#include "lamina/errors.hpp"

// Tensors that share their memory with NumPy, PyTorch, JAX or CuPy. Nothing is copied, so nobody may write to that
// memory while lamina has a tensor of it.
namespace lamina {
namespace detail {

constexpr DLDataType dlpack_type(DType dtype) {
  constexpr std::uint8_t bool_code = 6;  // kDLBool, which DLPack names from 0.8 on.
  std::uint8_t code = is_integer(dtype) ? std::uint8_t{kDLInt} : bool_code;
  if (is_floating(dtype)) code = kDLFloat;
  if (is_complex(dtype)) code = kDLComplex;
  return {code, static_cast<std::uint8_t>(8 * size_of(dtype)), 1};
}

struct DLPackType {
  DType dtype;
  DLDataType type;
};
#define LAMINA_ROW(Name, ...) {DType::Name, dlpack_type(DType::Name)},
inline constexpr DLPackType dlpack_types[]{LAMINA_ALL_DTYPES(LAMINA_ROW)};  // NOLINT(modernize-avoid-c-arrays)
#undef LAMINA_ROW

inline DType dtype_from_dlpack(const DLDataType& given) {
  for (const auto& [dtype, type] : dlpack_types)
    if (type.code == given.code && type.bits == given.bits && type.lanes == given.lanes) return dtype;
  throw DTypeError("from_dlpack: there is no dtype for type code " + std::to_string(given.code) + " with " +
                   std::to_string(given.bits) + " bits and " + std::to_string(given.lanes) +
                   " lanes; convert it first");
}

inline Device device_from_dlpack(const DLDevice& given) {
  if (given.device_type == kDLCPU || given.device_type == kDLCUDAHost) return cpu;
  if (given.device_type == kDLCUDA || given.device_type == kDLCUDAManaged) return cuda(given.device_id);
  throw DeviceError("from_dlpack: device type " + std::to_string(given.device_type) + " is neither the CPU nor CUDA");
}

// DLManagedTensor, or from DLPack 1.0 on, DLManagedTensorVersioned.
template <class T>
concept ManagedTensor = std::same_as<decltype(T::dl_tensor), DLTensor>;

}  // namespace detail

// The caller, or the library that it goes to, must call its deleter. A GPU's work is done when this returns.
template <detail::ManagedTensor Managed = DLManagedTensor>
Managed* to_dlpack(const Tensor& tensor) {
  struct Export {
    detail::LentMemory memory;
    Managed managed{};  // NOLINT(bugprone-invalid-enum-default-initialization): it is set below.
  };
  auto* const made = new Export{detail::lend_memory("to_dlpack", tensor)};
  const Device device = tensor.device();
  made->managed.dl_tensor = {made->memory.data,
                             {device == cpu ? kDLCPU : kDLCUDA, device.index},
                             static_cast<std::int32_t>(tensor.ndim()),
                             detail::dlpack_type(tensor.dtype()),
                             made->memory.shape.data(),
                             made->memory.strides.data(),
                             0};
  made->managed.manager_ctx = made;
  made->managed.deleter = [](Managed* self) { delete static_cast<Export*>(self->manager_ctx); };
  if constexpr (requires { made->managed.version; }) {
    made->managed.version = {1, 0};
    made->managed.flags = 1;  // DLPACK_FLAG_BITMASK_READ_ONLY
  }
  return &made->managed;
}

// It calls the deleter once no tensor uses the memory. If it throws, that is still the caller's to do.
template <detail::ManagedTensor Managed>
Tensor from_dlpack(Managed* managed) {
  if (managed == nullptr) throw ValueError("from_dlpack: got a null pointer");
  if constexpr (requires { managed->version; })
    if (managed->version.major != 1)
      throw ValueError("from_dlpack: got DLPack " + std::to_string(managed->version.major) + ", and knows 0 and 1");
  const auto release = [](Managed* each) {
    if (each->deleter != nullptr) each->deleter(each);
  };
  const auto owner = std::make_shared<std::unique_ptr<Managed, decltype(release)>>();
  const DLTensor& given = managed->dl_tensor;
  Tensor tensor =
      detail::borrow_memory("from_dlpack",
                            {given.data, given.byte_offset, given.ndim, given.shape, given.strides,
                             detail::dtype_from_dlpack(given.dtype), detail::device_from_dlpack(given.device)},
                            owner);
  owner->reset(managed);
  return tensor;
}

}  // namespace lamina
