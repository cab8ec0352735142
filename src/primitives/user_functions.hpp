#pragma once

#include <functional>

#include "lamina/tensor.hpp"
#include "src/primitives/control.hpp"

namespace lamina::detail {

using ListFunction = std::function<TensorList(const TensorList&)>;

// A function with its own derivative. While the user's call is under way these are the user's closures; recording
// replaces them with ones that run graphs, since the closures' captures will die.
struct CustomFunction {
  const char* transform;
  ListFunction value;
  // Takes the primals and then the tangents, of which zeros are undefined, and gives the values and then theirs.
  ListFunction jvp;
  std::size_t captures = 0;  // This many last operands are what a recording captured, and must have no tangents.
  GraphPtr recorded_value{};
  GraphPtr recorded_rule{};  // Null too if the recording needed no rule, or the rule threw.
};

struct ExternalFunction {
  ListFunction call;
  TypeList results;
  bool may_keep_arguments = true;      // The library's own do not, and so can borrow compiled code's memory.
  std::vector<std::string> printed{};  // If all it does is print: the text before, between and after its arguments.
};

}  // namespace lamina::detail
