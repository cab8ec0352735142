#pragma once

#include <cstddef>

// Host buffers, aligned to 64 bytes. Large ones are kept for reuse, since fresh pages cost more than most kernels.
namespace lamina::detail {

// Throws a DeviceError when memory runs out.
void* allocate_buffer(std::size_t bytes);
void free_buffer(void* buffer, std::size_t bytes) noexcept;

// Gives the buffers that are kept back to the system. False if there were none.
bool free_idle_buffers();

}  // namespace lamina::detail
