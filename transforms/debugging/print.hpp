#pragma once

#include <string>
#include <vector>

#include "src/primitives/primitive.hpp"

namespace lamina::detail {

// Prints a line: its arguments, with these texts before, between and after them.
External printer(std::vector<std::string> texts);
bool is_print(const Primitive& primitive);

}  // namespace lamina::detail
