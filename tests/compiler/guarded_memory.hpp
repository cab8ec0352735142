#pragma once

#include <cstddef>
#include <deque>
#include <vector>

#include "lamina/tensor.hpp"

namespace lamina::testing {

// Bytes that end where an inaccessible page starts, so that going past them is a crash. They and the bytes before them
// start with all bits set, which is NaN in a float.
class GuardedMemory {
 public:
  explicit GuardedMemory(std::size_t bytes);
  GuardedMemory(const GuardedMemory&) = delete;
  GuardedMemory& operator=(const GuardedMemory&) = delete;
  ~GuardedMemory();

  std::byte* data() const { return data_; }
  // Throws if the bytes before it have been written.
  void require_intact() const;

 private:
  std::size_t mapped_bytes_;
  std::byte* mapped_;
  std::byte* data_;
};

// The row-major arrays and the workspace of one run of compiled code, each guarded.
class GuardedArrays {
 public:
  GuardedArrays(const std::vector<Tensor>& inputs, std::vector<detail::TensorType> outputs, std::size_t work_bytes);

  void* const* inputs() const { return pointers_.data(); }
  void* const* outputs() const { return pointers_.data() + pointers_.size() - output_types_.size(); }
  std::byte* work() const { return memory_.back().data(); }

  // Copies of the outputs. It throws if a guard has been written, or a bool is neither 0 nor 1.
  std::vector<Tensor> results() const;

 private:
  std::vector<detail::TensorType> output_types_;
  std::deque<GuardedMemory> memory_;
  std::vector<void*> pointers_;
};

}  // namespace lamina::testing
