#pragma once

#include <cfenv>

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace lamina::detail {

// While it lives, no floating-point exception traps on this thread. It costs next to nothing unless the program has
// enabled a trap.
class HeldTraps {
 public:
  HeldTraps() : are_held_(any_is_enabled() && std::feholdexcept(&environment_) == 0) {}
  HeldTraps(const HeldTraps&) = delete;
  HeldTraps& operator=(const HeldTraps&) = delete;
  ~HeldTraps() {
    if (are_held_) std::fesetenv(&environment_);
  }

 private:
  static bool any_is_enabled() {
#ifdef __x86_64__
    return _MM_GET_EXCEPTION_MASK() != _MM_MASK_MASK;  // fegetexcept sees only the x87 unit.
#else
    return fegetexcept() > 0;
#endif
  }

  std::fenv_t environment_;
  bool are_held_;
};

}  // namespace lamina::detail
