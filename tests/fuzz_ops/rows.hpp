#pragma once

#include <string>

#include "tests/laws/draw.hpp"

namespace lamina::testing {

// Valid arguments for any entry of the registry.
Arguments draw_valid(const std::string& op, Draw& d);

}  // namespace lamina::testing
