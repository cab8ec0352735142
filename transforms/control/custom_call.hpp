#pragma once

#include "src/dispatch/recorder.hpp"

namespace lamina::detail {

// value(arguments), differentiated by the rule. That takes the primals and the tangents, of which zeros are undefined,
// and gives the values and then their tangents.
TensorList bind_custom(const char* transform, ListFunctionRef value, TwoListFunctionRef rule,
                       const TensorList& arguments);

}  // namespace lamina::detail
