#include "src/core/nesting.hpp"

#include <pthread.h>

#include <cerrno>
#include <cstddef>

#include "src/core/fail.hpp"

namespace lamina::detail {
namespace {

constinit thread_local int levels = 0;
constinit thread_local std::uintptr_t stack_end = 0;

void look_up_stack() {
  pthread_attr_t attributes;
  const int error = pthread_getattr_np(pthread_self(), &attributes);
  if (error != 0) {
    if (error != ENOMEM) stack_reserve_at = 0;  // Only a lack of memory is worth another try.
    return;
  }
  void* end = nullptr;
  std::size_t bytes = 0;
  pthread_attr_getstack(&attributes, &end, &bytes);
  pthread_attr_destroy(&attributes);
  stack_end = reinterpret_cast<std::uintptr_t>(end);
  stack_reserve_at = stack_end + bytes / 4;
}

}  // namespace

void fail_nested_too_deeply() {
  fail<TransformError>(
      "transforms and control flow are nested more than {} deep; a recorded function cannot call itself, so write the "
      "recursion as lm::scan or lm::while_loop",
      max_nesting);
}

NestingLevel::NestingLevel() {
  if (levels == max_nesting) fail_nested_too_deeply();
  require_stack_room();
  ++levels;
}

NestingLevel::~NestingLevel() { --levels; }

// A frame beyond the end is on a fiber's stack, whose size is unknown.
void require_outside_stack_reserve(std::uintptr_t frame) {
  if (stack_reserve_at == UINTPTR_MAX) look_up_stack();
  if (stack_end != 0 && frame >= stack_end && frame < stack_reserve_at)
    fail<TransformError>(
        "transforms and control flow are nested too deep for this thread's stack; write a recursion as lm::scan or "
        "lm::while_loop, or give the thread a larger stack");
}

}  // namespace lamina::detail
