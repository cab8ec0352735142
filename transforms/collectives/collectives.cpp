// psum and all_gather, and the checks of what is replicated.
#include "transforms/collectives/collectives.hpp"

#include <numbers>

#include "lamina/detail/flat_collectives.hpp"
#include "lamina/ops/elementwise.hpp"
#include "lamina/tree.hpp"
#include "src/dispatch/anchors.hpp"
#include "src/dispatch/lazy_constants.hpp"
#include "src/graph/expansion.hpp"
#include "src/graph/simplify.hpp"
#include "src/ops/building_blocks.hpp"
#include "src/ops/validation.hpp"
#include "transforms/control/linearity.hpp"

namespace lamina::detail {
namespace {

void require_same_on_all(const Ranks* ranks, TensorList tensors, std::string_view complaint) {
  if (tensors.empty()) return;
  tensors[0] = Anchors::tied(tensors[0]);
  bind_all(Collective{Exchange::Compare, ranks, error_message(complaint)}, tensors);
}

// A tangent that is replicated and has no pattern: a Weyl sequence.
Tensor probe(const TensorType& type) {
  if (!is_floating(type.dtype)) return filled(type, 0);
  const Tensor steps = convert(iota({numel_of(type.shape)}, 0, type.device), float64) * std::numbers::phi;
  return reshape_to(convert(1 + steps - floor(steps), type.dtype), type.shape);
}

// What a linear graph does after its last collectives. Their results are replicated, so probes can stand for them.
GraphPtr tail_of(const Graph& graph) {
  const Graph cut = with_nodes_expanded(graph, [&](Node& node) -> std::optional<Graph> {
    if (is_one_of<Collective>(node.primitive) || is_reverse_only(node.primitive)) {
      Graph probes;
      for (const TensorType& type : graph.types(node.results()))
        probes.outputs.push_back(probes.add_variable(type, computed(probe(type))));
      return probes;
    }
    if (const auto* call = std::get_if<ClosedCall>(&node.primitive)) return *tail_of(*call->body);
    node.primitive = map_graphs(node.primitive, &tail_of);
    return none;
  });
  return std::make_shared<const Graph>(with_outputs(cut, cut.outputs));
}

}  // namespace

Tensor exchanged(Exchange exchange, const Ranks* ranks, const Tensor& x) {
  return bind(Collective{exchange, ranks}, Anchors::tied(x));
}

Tensor flat_psum(const Tensor& x, const Ranks& ranks) {
  const OpScope op("mpi::psum", x);
  return exchanged(Exchange::Sum, &ranks, x.dtype() == boolean ? convert(x, int64) : x);
}

Tensor flat_all_gather(const Tensor& x, const Ranks& ranks) {
  const OpScope op("mpi::all_gather", x);
  require_valid_rank(x.ndim() + 1);
  return exchanged(Exchange::Gather, &ranks, x);
}

void require_replicated_arguments(const Ranks* ranks, const TensorList& arguments) {
  require_same_on_all(ranks, arguments,
                      "the argument must be the same on every rank, and is not. mpi::grad and the other derivatives "
                      "are by shared parameters, and mpi::vmap shares out one batch; join the ranks' parts with "
                      "mpi::all_gather first");
}

void require_replicated_result(const Ranks* ranks, const TensorList& values) {
  require_same_on_all(ranks, values,
                      "the function's result differs between the ranks, so there is no one derivative for mpi::grad "
                      "to give; pass all that comes of a rank's own data through mpi::psum or mpi::all_gather");
}

void require_replicated_slopes(const Ranks* ranks, const LinearMap& map) {
  const GraphPtr tail = tail_of(*map.program.graph);
  const Flags is_used = used_inputs(*tail);
  TensorList tangents;
  for (const TensorType& type : part_of(input_types(*tail), 0, tail->inputs.size() - map.residuals.size()))
    tangents.push_back(is_used[tangents.size()] ? probe(type) : filled(type, 0));
  require_replicated_result(ranks, run(*tail, chain(tangents, map.residuals)));
}

// The tensors of a tree go in one message for each dtype.
TensorList mean_over_ranks(const Graph& graph, TensorList tensors) {
  const std::vector<const Ranks*> all = ranks_of(graph);
  auto is_waiting = list_of<Flags>(tensors, [](const Tensor& x) { return is_floating(x.dtype()); });
  while (count_set(is_waiting) > 0) {
    const TensorType like = with_shape(type_of(flagged(tensors, is_waiting)[0]), {});
    const auto goes = list_of<Flags>(tensors, [&](const Tensor& x) { return with_shape(type_of(x), {}) == like; });
    Tensor mean = flat_ravel(flagged(tensors, goes));
    for (const Ranks* ranks : all) mean = exchanged(Exchange::Sum, ranks, mean) / ranks->count;
    tensors = interleave(goes, flat_unravel(mean, types_of(flagged(tensors, goes))), flagged(tensors, goes, false));
    for (std::size_t i = 0; i < goes.size(); ++i) is_waiting[i] = is_waiting[i] && !goes[i];
  }
  // One mean after another is the mean over all ranks if the communicators nest or form a grid.
  for (const Ranks* ranks : std::span(all).first(all.size() - 1))
    require_same_on_all(ranks, tensors, "the function's communicators must nest or form a grid, and do not");
  return tensors;
}

}  // namespace lamina::detail
