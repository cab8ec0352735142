#pragma once

#include "lamina/detail/flat_transforms.hpp"
#include "src/graph/graph.hpp"

// Reverse mode over several ranks. The argument and the result are replicated: the same on every rank. Then the result
// is also the mean of the ranks' results, and its gradient the mean of what the transposes give on each.
namespace lamina::detail {

// A Sum, a Gather or a SumScatter of x, which every layer around sees on every rank.
Tensor exchanged(Exchange exchange, const Ranks* ranks, const Tensor& x);

// Each is a ValueError on all ranks, unless the tensors are replicated.
void require_replicated_arguments(const Ranks* ranks, const TensorList& arguments);
void require_replicated_result(const Ranks* ranks, const TensorList& values);
// The same for the slopes of a result, since a part that was never summed may well be 0 on all ranks.
void require_replicated_slopes(const Ranks* ranks, const LinearMap& map);

// The mean of each floating tensor over the ranks that the graph communicates with.
TensorList mean_over_ranks(const Graph& graph, TensorList tensors);

}  // namespace lamina::detail
