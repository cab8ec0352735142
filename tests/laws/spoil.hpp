#pragma once

#include "tests/laws/draw.hpp"

namespace lamina::testing {

// Makes an everyday mistake in an argument, and keeps its C++ type: another dtype, a size that is off, a NaN.
void spoil(Argument& argument, Draw& d);

}  // namespace lamina::testing
