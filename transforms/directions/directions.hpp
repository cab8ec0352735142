#pragma once

#include "lamina/detail/list_function.hpp"
#include "transforms/directions/sweep.hpp"

// In a kinematic tree most values depend on few of a Jacobian's directions. The masks of the basis are constants, and
// so show which, while it is recorded. Each value then takes only as many SIMD vectors as hold those directions.
namespace lamina::detail {

// Whether that is worth a look, for so many directions through this graph.
bool may_skip_directions(const Graph& graph, std::int64_t directions);

// As run_batched, in a recording, for a linear function with no control flow.
BatchedList run_skipping_directions(const char* transform, std::int64_t directions, const BatchedList& basis,
                                    ListFunctionRef f);

}  // namespace lamina::detail
