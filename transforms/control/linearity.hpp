#pragma once

#include "src/dispatch/recorder.hpp"

namespace lamina::detail {

// Whether the results are linear in the arguments, by way of primitives that can be transposed.
bool is_linear(const Closure& closure);

}  // namespace lamina::detail
