#pragma once

#include <cstddef>

#include "lamina/detail/function_ref.hpp"

namespace lamina::detail {

// Calls `allocate`, which takes this many bytes. If there is no room, its std::bad_alloc becomes a DeviceError.
void allocate_for(const char* caller, std::size_t bytes, FunctionRef<void()> allocate);

}  // namespace lamina::detail
