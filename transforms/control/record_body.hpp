#pragma once

#include "src/dispatch/recorder.hpp"

namespace lamina::detail {

// As record, but a body that takes a small slice of a large captured tensor captures that slice. In a loop, each step
// would otherwise add a cotangent of the whole tensor.
Closure record_body(const char* transform, const TypeList& arguments, ListFunctionRef f);

}  // namespace lamina::detail
