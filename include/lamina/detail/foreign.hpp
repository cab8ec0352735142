#pragma once

#include <cstdint>
#include <memory>

#include "lamina/tensor.hpp"

// Memory that lamina shares with another library. Strides are in elements.
namespace lamina::detail {

struct LentMemory {
  Tensor keeper;
  void* data;
  Shape shape;
  IntList strides;
};
LentMemory lend_memory(const char* caller, const Tensor& tensor);

// As the other library describes it, and not yet checked. Null strides are row-major.
struct ForeignMemory {
  const void* data;
  std::uint64_t byte_offset;
  std::int64_t rank;
  const std::int64_t *shape, *strides;
  DType dtype;
  Device device;
};
Tensor borrow_memory(const char* caller, const ForeignMemory& memory, std::shared_ptr<const void> keeper);

}  // namespace lamina::detail
