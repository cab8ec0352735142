#pragma once

#include "src/compiler/ir/schedule.hpp"
#include "src/compiler/ir/target.hpp"

namespace lamina::detail::compiler {

// Sets the nest's order of loops, lanes and width to the cheapest by a count of instructions and cache lines. `tiles`
// is what the nest is the body of, or null.
void choose_loop_order(Nest& nest, const Tiles* tiles, const Schedule& schedule, const Target& target);

}  // namespace lamina::detail::compiler
