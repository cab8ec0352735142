#pragma once

#include "src/dispatch/recorder.hpp"

namespace lamina::detail {

// Whether a result may hold a term that is no multiple of the arguments. Transposing would drop such a term without
// noticing, though it refuses all else that is not linear.
bool may_add_offset(const Closure& closure);

}  // namespace lamina::detail
