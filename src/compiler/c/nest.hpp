#pragma once

#include "src/compiler/c/statements.hpp"

namespace lamina::detail::compiler::c {

// The tiles are those whose body it is in, or null.
void print_nest(Statements& out, const Nest& nest, const Tiles* tiles);

}  // namespace lamina::detail::compiler::c
