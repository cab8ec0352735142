#pragma once

#include <cstdint>

// The two guards against recursion without end. Each throws a TransformError.
namespace lamina::detail {

inline constexpr int max_nesting = 1000;

[[noreturn]] void fail_nested_too_deeply();

// One level of transform or control flow, until the end of the scope.
class NestingLevel {
 public:
  NestingLevel();
  NestingLevel(const NestingLevel&) = delete;
  NestingLevel& operator=(const NestingLevel&) = delete;
  ~NestingLevel();
};

// Where the last quarter of this thread's stack begins, once that has been looked up.
inline constinit thread_local std::uintptr_t stack_reserve_at = UINTPTR_MAX;
void require_outside_stack_reserve(std::uintptr_t frame);

// For code that recurses once for each level. A thread's stack may be too small for max_nesting of them.
inline void require_stack_room() {
  const auto frame = reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0));
  if (frame < stack_reserve_at) [[unlikely]]
    require_outside_stack_reserve(frame);
}

}  // namespace lamina::detail
