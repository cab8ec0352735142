#pragma once

#include "src/primitives/tape.hpp"

namespace lamina::detail {

// A tape whose value is that of the primitive. Its inputs are those of all three operands, in order.
TapePtr tape_of(const TapeSlope& op);

}  // namespace lamina::detail
