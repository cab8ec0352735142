#pragma once

#include <cstddef>
#include <mutex>

// Host buffers, aligned to 64 bytes. Large ones are kept for reuse, since fresh pages cost more than most kernels.
namespace lamina::detail {

// Throws a DeviceError when memory runs out.
void* allocate_buffer(std::size_t bytes);
void free_buffer(void* buffer, std::size_t bytes) noexcept;

// Gives the buffers that are kept back to the system. False if there were none.
bool free_idle_buffers();

// For fork to hold. Workers take it too, so it cannot be a ForkSafeMutex.
std::mutex& buffer_pool_mutex();

}  // namespace lamina::detail
