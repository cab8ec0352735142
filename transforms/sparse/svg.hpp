#pragma once

#include <string>

#include "transforms/sparse/pattern.hpp"

namespace lamina::detail::sparse {

// One square for each entry. In a large pattern a square stands for a block, and is drawn if that has any entry.
std::string to_svg(const Pattern& pattern);

}  // namespace lamina::detail::sparse
