#pragma once

#include "src/core/inputs.hpp"
#include "src/primitives/user_functions.hpp"

namespace lamina::detail {

struct FrozenCall {
  CustomCall call;
  TensorList operands;  // The original ones, and then the tracers that the function and its rule captured.
};

// Records a custom function and, to the order of the pending derivatives, its rule, so that the result holds graphs
// and no user closures. An error in the rule is kept until the rule is used.
FrozenCall freeze(const CustomFunction& function, const Inputs& operands);

}  // namespace lamina::detail
