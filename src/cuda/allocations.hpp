#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "lamina/tensor.hpp"

// The memory of GPU tensors, and the checks that its contents rest on.
namespace lamina::detail::gpu {

class CheckQueue;

// The contents are good if the first `count` checks of the queue pass, or if there is no queue.
struct Premise {
  std::shared_ptr<CheckQueue> queue;
  std::int64_t count = 0;
};

// The size is not 0.
void* allocate_memory(Device device, std::size_t bytes);
void release_memory(Device device, void* memory) noexcept;

// Fresh row-major device memory, which the caller may write to.
Tensor empty(const TensorType& type);

// Views share the premise of their memory. A tensor that uses no device memory has none.
Premise premise_of(const Tensor& x);
void set_premise(const Tensor& x, Premise premise);
bool share_memory(const Tensor& a, const Tensor& b);

}  // namespace lamina::detail::gpu
