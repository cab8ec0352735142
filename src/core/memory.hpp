#pragma once

#include <cstddef>
#include <cstdint>

#include "lamina/detail/tensor_impl.hpp"
#include "src/core/out_of_memory.hpp"

// Whether memory will last. Every `new` in the library comes through memory.cpp, and throws a DeviceError if not.
namespace lamina::detail {

// Refuses `count` tensors that are about to be made one by one, if the machine cannot hold them all.
void require_views_within_machine(std::int64_t count);
void require_tensors_within_machine(std::int64_t count, const TensorType& each);

// Whether the process could take this much more now. Ask before calling code that aborts when it cannot allocate.
bool has_room_for(std::size_t bytes);

}  // namespace lamina::detail
