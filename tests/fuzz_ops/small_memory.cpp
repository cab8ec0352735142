#include "tests/fuzz_ops/small_memory.hpp"

#include <algorithm>
#include <cstdlib>
#include <new>

using lamina::testing::max_tensor_bytes;

// The elements of tensors come from here, aligned to a cache line or more.
extern "C" void* aligned_alloc(std::size_t alignment, std::size_t size) noexcept {
  if (alignment >= 64 && size > max_tensor_bytes) return nullptr;
  void* memory = nullptr;
  return posix_memalign(&memory, std::max(alignment, sizeof memory), size) == 0 ? memory : nullptr;
}

// A sanitizer supplies each form that is not replaced, and then objects to a mixed pair.
void* operator new(std::size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
  return bytes <= 16 * max_tensor_bytes ? std::malloc(bytes) : nullptr;  // LLVM's tables need the room.
}
void* operator new(std::size_t bytes) {
  if (void* memory = operator new(bytes, std::nothrow)) return memory;
  throw std::bad_alloc();
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*bytes*/) noexcept { std::free(memory); }
