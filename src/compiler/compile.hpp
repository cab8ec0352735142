#pragma once

#include "src/compiler/ir/program.hpp"
#include "src/compiler/ir/target.hpp"
#include "src/graph/graph.hpp"

namespace lamina::detail::compiler {

// Fuses a graph into loop nests, and plans their memory.
Program compile_graph(const Graph& recorded, const Target& target);

}  // namespace lamina::detail::compiler
