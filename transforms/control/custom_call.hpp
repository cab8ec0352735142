#pragma once

#include "src/dispatch/recorder.hpp"

namespace lamina::detail {

// Takes the primals and the tangents, of which zeros are undefined, and gives the values and then their tangents.
using CustomRule = FunctionRef<TensorList(const TensorList& primals, const TensorList& tangents)>;

// value(arguments), differentiated by the rule.
TensorList bind_custom(const char* transform, ListFunctionRef value, CustomRule rule, const TensorList& arguments);

}  // namespace lamina::detail
