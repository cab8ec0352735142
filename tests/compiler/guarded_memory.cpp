#include "tests/compiler/guarded_memory.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <stdexcept>

#include "lamina/creation.hpp"
#include "src/core/dtypes.hpp"
#include "src/core/shapes.hpp"

namespace lamina::testing {
namespace {

constexpr std::size_t guard_bytes = 256;
constexpr std::byte filler{0xFF};

}  // namespace

GuardedMemory::GuardedMemory(std::size_t bytes) {
  const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  const std::size_t usable = (guard_bytes + bytes + page - 1) / page * page;
  mapped_bytes_ = usable + page;
  void* const mapped = mmap(nullptr, mapped_bytes_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mapped_ = static_cast<std::byte*>(mapped);
  if (mapped == MAP_FAILED || mprotect(mapped_ + usable, page, PROT_NONE) != 0) throw std::bad_alloc();
  std::memset(mapped_, static_cast<int>(filler), usable);
  data_ = mapped_ + usable - bytes;
}

GuardedMemory::~GuardedMemory() { munmap(mapped_, mapped_bytes_); }

void GuardedMemory::require_intact() const {
  if (std::count(data_ - guard_bytes, data_, filler) != guard_bytes)
    throw std::logic_error("the code wrote before the start of an array");
}

GuardedArrays::GuardedArrays(const std::vector<Tensor>& inputs, std::vector<detail::TensorType> outputs,
                             std::size_t work_bytes)
    : output_types_(std::move(outputs)) {
  const auto add = [&](const detail::TensorType& type) {
    return pointers_.emplace_back(memory_.emplace_back(detail::numel_of(type.shape) * size_of(type.dtype)).data());
  };
  for (const Tensor& input : inputs) {
    void* const array = add(detail::type_of(input));
    detail::with_element_type(input.dtype(),
                              [&]<class T>() { input.copy_to(std::span(static_cast<T*>(array), input.numel())); });
  }
  for (const detail::TensorType& type : output_types_) add(type);
  memory_.emplace_back(work_bytes);
}

std::vector<Tensor> GuardedArrays::results() const {
  for (const GuardedMemory& memory : memory_) memory.require_intact();
  std::vector<Tensor> tensors;
  for (const detail::TensorType& type : output_types_) {
    const auto* const bytes = static_cast<const unsigned char*>(outputs()[tensors.size()]);
    const auto count = static_cast<std::size_t>(detail::numel_of(type.shape));
    if (type.dtype == boolean && std::any_of(bytes, bytes + count, [](unsigned char byte) { return byte > 1; }))
      throw std::logic_error("a bool of an output is neither 0 nor 1");
    tensors.push_back(detail::copy_elements(bytes, count, type.dtype, &type.shape, type.dtype, cpu));
  }
  return tensors;
}

}  // namespace lamina::testing
