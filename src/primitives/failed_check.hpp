#pragma once

#include <string>
#include <vector>

#include "src/primitives/elementwise.hpp"

// The error of a Check, which is the same on every device.
namespace lamina::detail {

std::string element_text(const void* element, DType dtype);

// Takes the text of each value at the element that failed.
[[noreturn]] void raise(const Check& op, const std::vector<std::string>& values);

}  // namespace lamina::detail
