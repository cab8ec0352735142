#pragma once

#include "lamina/detail/list_function.hpp"

namespace lamina::detail {

// Runs a jvp rule once. It takes the tangents, and gives the values and then their tangents. Those must vanish with the
// tangents that it was given, or it is the TransformError of require_no_offset.
TensorList run_refusing_offsets(const TensorList& tangents, ListFunctionRef rule);

}  // namespace lamina::detail
