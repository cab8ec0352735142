#pragma once

#include <memory>

#include "src/runtime/executable.hpp"

namespace lamina::detail {

using CompileGraph = FunctionRef<std::unique_ptr<const Executable>(const GraphPtr&)>;

// Compiled code writes out every result. Large ones that are only views of the arguments or of constants, or that
// repeat another result, are instead passed on as in eager mode.
std::unique_ptr<const Executable> compile_computed_results(const GraphPtr& graph, CompileGraph compile);

}  // namespace lamina::detail
