#pragma once

#include <string>

namespace lamina::detail {

// "file:line" of the innermost call on the stack that is the user's own. It is empty if that has no debug information.
std::string line_of_caller();

}  // namespace lamina::detail
