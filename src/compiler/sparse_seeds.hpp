#pragma once

#include <vector>

#include "src/compiler/program.hpp"

namespace lamina::detail::compiler {

// Nest::seeds, for a nest whose lanes are chosen: none unless testing them would skip most of its work.
std::vector<Id> sparse_seeds(const Nest& nest, const Program& program);

}  // namespace lamina::detail::compiler
