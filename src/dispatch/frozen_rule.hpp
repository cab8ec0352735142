#pragma once

#include <atomic>
#include <cstdint>

#include "lamina/detail/list_function.hpp"
#include "src/core/inputs.hpp"
#include "src/dispatch/closure.hpp"
#include "src/primitives/user_functions.hpp"

namespace lamina::detail {

struct FrozenCall {
  CustomCall call;
  TensorList operands;  // The original ones, and then the tracers that the function and its rule captured.
};

using Record = Closure (*)(const char* transform, const TypeList& arguments, ListFunctionRef f);

// Records a custom function and, to the order of the pending derivatives, its rule, so that the result holds graphs
// and no user closures. An error in the rule is kept until the rule is used.
FrozenCall freeze(const CustomFunction& function, const Inputs& operands, Record record);

// How often a kept error has been thrown, by which jit drops the recordings that hold one.
inline constinit std::atomic<std::uint64_t> rule_errors_thrown = 0;

}  // namespace lamina::detail
