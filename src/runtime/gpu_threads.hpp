#pragma once

#include <functional>

#include "src/core/lists.hpp"
#include "src/graph/graph.hpp"
#include "src/primitives/user_functions.hpp"

// Work as one GPU kernel, in which a thread takes each example through its own loops and branches. Each function here
// is empty unless an example is small, and neither checks nor calls the library.
namespace lamina::detail {

// It takes the carries and the invariants, and gives the carries. It is empty on the CPU too.
ListFunction with_thread_per_example(const Sweeps& op);

// vmap of a graph on a GPU, for any number of examples.
using BatchFunction = std::function<TensorList(const TensorList& inputs, std::int64_t examples)>;
BatchFunction with_thread_per_example(const Graph& graph, const Flags& is_batched);

}  // namespace lamina::detail
