#pragma once

#include "src/compiler/c/statements.hpp"

namespace lamina::detail::compiler::c {

// The body of a function that runs the program on one worker, and returns 0 or the number of the failed check. A Call
// is a TransformError.
void print_steps(Statements& out);

}  // namespace lamina::detail::compiler::c
