#pragma once

#include <string>
#include <string_view>

namespace lamina::detail::compiler::c {

// The paragraphs of special_functions.h that some code needs. They also need <float.h>.
std::string definitions_for(std::string_view code);

}  // namespace lamina::detail::compiler::c
