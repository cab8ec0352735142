#pragma once

#include "src/dispatch/runner.hpp"
#include "src/graph/graph.hpp"

namespace lamina::detail {

// Whether a scan's steps are independent, and each is too small to share among threads, as a short chunk of a vmap is.
bool has_small_independent_steps(const Scan& op);

// The scan as a call into the library, in which each thread runs `body` on some of the steps.
GraphPtr as_parallel_steps(const Scan& op, const TypeList& operands, std::shared_ptr<const Runner> body);

}  // namespace lamina::detail
