#pragma once

#include <cstdint>

#include "tests/laws/draw.hpp"

namespace lamina::testing {

// The sizes that are drawn are either below 100, or at least this and so beyond the memory.
inline constexpr std::int64_t least_huge_size = std::int64_t{1} << 24;

// Makes one argument extreme or invalid, or several in concert so that they still fit together. The op still compiles
// with them.
void make_extreme(const Op& op, Arguments& arguments, Draw& d);

}  // namespace lamina::testing
