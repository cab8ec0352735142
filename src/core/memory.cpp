#include "src/core/memory.hpp"

#include <sys/mman.h>

#include <new>

#include "lamina/detail/allocation.hpp"
#include "src/core/buffer_pool.hpp"
#include "src/core/dense.hpp"
#include "src/core/dtypes.hpp"
#include "src/core/fail.hpp"

namespace lamina::detail {
namespace {

// Idle buffers are given back before an allocation counts as failed.
template <std::invocable Allocate>
auto allocate_or_fail(std::size_t bytes, const Allocate& allocate) {
  require_within_machine(bytes);
  do {
    try {
      return allocate();
    } catch (const std::bad_alloc&) {
      continue;
    }
  } while (free_idle_buffers());
  fail_out_of_memory(bytes);
}

}  // namespace

void require_views_within_machine(std::int64_t count) { require_tensors_within_machine(count, {{0}, boolean, cpu}); }

void require_tensors_within_machine(std::int64_t count, const TensorType& each) {
  const std::size_t elements = each.device == cpu ? numel_of(each.shape) * size_of(each.dtype) : 0;
  std::size_t bytes = 0;
  require_within_machine(__builtin_mul_overflow(count, sizeof(Dense) + elements, &bytes) ? SIZE_MAX : bytes);
}

bool has_room_for(std::size_t bytes) {
  do {
    void* probe = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (probe != MAP_FAILED) return munmap(probe, bytes) == 0;
  } while (free_idle_buffers());
  return false;
}

void allocate_for(const char* caller, std::size_t bytes, FunctionRef<void()> allocate) {
  const ErrorContext context(caller);
  allocate_or_fail(bytes, allocate);
}

// The linker's --wrap sends the library's own calls of operator new to the first, and the second to the program's.
// NOLINTBEGIN(misc-use-internal-linkage)
[[gnu::visibility("hidden")]] void* library_new(std::size_t bytes) asm("__wrap__Znwm");
void* program_new(std::size_t bytes) asm("__real__Znwm");
// NOLINTEND(misc-use-internal-linkage)

void* library_new(std::size_t bytes) {
  return allocate_or_fail(bytes, [bytes] { return program_new(bytes); });
}

}  // namespace lamina::detail
