#pragma once

#include <cstddef>
#include <cstdint>

#include "lamina/detail/tensor_impl.hpp"

// What happens when memory runs out. Every `new` in the library comes through memory.cpp, and throws as these do.
namespace lamina::detail {

// Throws a DeviceError that names the current op. It needs no memory itself.
[[noreturn]] void fail_out_of_memory(std::size_t bytes);

// Refuses a request for more than the machine has, which a system that overcommits would grant, and kill for later.
void require_within_machine(std::size_t bytes);

// The same for `count` tensors that are about to be made one by one: views, or with elements of their own.
void require_views_within_machine(std::int64_t count);
void require_tensors_within_machine(std::int64_t count, const TensorType& each);

// Whether the process could take this much more now. Ask before calling code that aborts when it cannot allocate.
bool has_room_for(std::size_t bytes);

}  // namespace lamina::detail
