#include "transforms/control/sorted_sweeps.hpp"

#include <range/v3/view/zip.hpp>

#include "batching_rules/rules.hpp"
#include "src/core/rounding.hpp"
#include "src/dispatch/recorder.hpp"
#include "src/dispatch/watch.hpp"
#include "src/graph/expansion.hpp"
#include "src/graph/simplify.hpp"
#include "src/ops/building_blocks.hpp"
#include "src/runtime/compiled_graph.hpp"
#include "src/runtime/sweep_blocks.hpp"

namespace lamina::detail {
namespace {

// A chunk has enough vectors to hide the latency of a step, and what it saves still stays in cache. With only a few
// chunks, the first would be most of the work.
constexpr std::int64_t min_sorted_chunk = 64, min_sorted_chunks = 4;
// A chunk pays for a whole number of blocks of steps, and for its gathers about as much again as for one.
constexpr double max_chunk_block_steps = 32, min_blocks_to_sort = 4;

double elements_in(const std::vector<GraphPtr>& graphs) {
  double elements = 0;
  const auto add = [&](const auto& self, const Graph& graph) -> void {
    for (const Variable& variable : graph.variables) elements += static_cast<double>(numel_of(variable.type.shape));
    for (const Node& node : graph.nodes)
      for (const Graph* body : bodies_of(node.primitive)) self(self, *body);
  };
  for (const GraphPtr& graph : graphs) add(add, *graph);
  return elements;
}

// Each chunk repeats the work that the examples share, so it must have as much of its own. Light steps need a larger
// chunk too, since the block that hides a call for one example, `example_block`, is divided among its examples.
std::optional<std::int64_t> sorted_chunk_size(const Sweeps& op, std::int64_t size, double example_block) {
  const double of_one = elements_in(op.example_bodies);
  const double own = (elements_in(op.bodies) - of_one) / static_cast<double>(size - 1);
  std::optional<std::int64_t> chosen;
  for (std::int64_t chunk = min_sorted_chunk; min_sorted_chunks * chunk <= size; chunk *= 2) {
    const auto examples = static_cast<double>(chunk);
    if (examples * own >= of_one - own) chosen = chunk;
    if (chosen && example_block <= examples * max_chunk_block_steps) break;
  }
  return chosen;
}

// The results without examples are as they came in, but for the position, which nothing reads.
TensorList run_sorted(const Sweeps& op, std::int64_t chunk, const TensorList& operands) {
  constexpr Gather rows{0, 0};
  const Tensor& steps = operands[Sweeps::example_steps];
  const std::int64_t size = steps.size(0);
  const std::int64_t chunks = ceil_div(size, chunk);
  Flags batched;
  for (const auto& [operand, input] : ranges::views::zip(operands, op.example_bodies[0]->inputs))
    batched.push_back(operand.ndim() > std::ssize(op.example_bodies[0]->type(input).shape));

  const auto run_chunk = [&](const TensorList& x) {
    BatchedList own;
    for (std::size_t i = Sweeps::example_steps; i < batched.size(); ++i)
      own.push_back(batched[i] ? Batched{bind(rows, x[1 + i], x[0]), 0} : Batched{x[1 + i]});
    const Sweeps example{op.example_bodies, op.carries, op.max_steps};
    TensorList results;
    for (const Batched& result : ragged_batch_rule(example, chunk, own))
      if (result.axis) results.push_back(result.value);
    return results;
  };
  const Tensor order = bind(ArgSort{.axis = 0, .descending = true, .first = 0, .count = size}, steps);
  // A gather clamps its indices, so the shortest example fills the last chunk.
  const Tensor members = reshape_to(bind(rows, order, iota({chunks * chunk}, 0, cpu)), {chunks, chunk});
  const TypeList types = chain(TypeList{with_shape(type_of(order), {chunk})}, types_of(operands));
  const Scan loop{record("while_loop", types, run_chunk).graph, chunks, 0, 1, false};
  const Tensor rank = add_at(rows, filled_like(order, 0), order, iota({size}, 0, cpu));
  const auto unsorted = list_of<TensorList>(bind_all(loop, chain(TensorList{members}, operands)),
                                            [&](const Tensor& x) { return bind(rows, merge_axes(x, 0, 1), rank); });
  batched.resize(op.bodies[0]->outputs.size());
  return interleave(batched, unsorted, flagged(operands, batched, false));
}

bool is_ragged_sweeps(const Primitive& primitive) {
  const auto* op = std::get_if<Sweeps>(&primitive);
  return op != nullptr && op->is_ragged();
}

// The branch that is not taken is never compiled. A check would name an example by its place in a chunk.
std::optional<Graph> sorted_if_long(const Sweeps& op) {
  const TypeList types = input_types(*op.bodies[0]);
  const std::int64_t size = types[Sweeps::example_steps].shape[0];
  if (size < min_sorted_chunks * min_sorted_chunk || effects_of(op).any() || device_of(*op.bodies[0]) != cpu)
    return none;
  const double example_block = steps_to_hide_call(op) * static_cast<double>(size);
  const std::optional<std::int64_t> chunk = sorted_chunk_size(op, size, example_block);
  if (!chunk) return none;

  const auto recorded = [&](ListFunctionRef f) { return record("while_loop", types, f).graph; };
  const Cond choice{recorded([&](const TensorList& x) { return run_sorted(op, *chunk, x); }),
                    recorded([&](const TensorList& x) { return bind_all(op, x); })};
  const auto few = static_cast<std::int64_t>(min_blocks_to_sort * example_block) / *chunk;
  return *recorded([&](const TensorList& x) {
    const Tensor is_long = bind(Compare{Comparison::Lt}, filled_like(x[0], few), x[0]);
    return bind_all(choice, chain(TensorList{is_long}, x));
  });
}

}  // namespace

GraphPtr with_sorted_sweeps(const GraphPtr& graph) {
  if (graph->depth == 0 || !any_primitive(*graph, &is_ragged_sweeps) || !has_compiler(cpu)) return graph;
  const Unwatched own_tensors;
  const auto of_body = [](const Graph& body) { return with_sorted_sweeps(std::make_shared<const Graph>(body)); };
  const Graph sorted = with_nodes_expanded(*graph, [&](Node& node) -> std::optional<Graph> {
    if (is_ragged_sweeps(node.primitive)) return sorted_if_long(std::get<Sweeps>(node.primitive));
    if (is_one_of<Cond, Scan, While, ClosedCall>(node.primitive)) node.primitive = map_graphs(node.primitive, of_body);
    return none;
  });
  return std::make_shared<const Graph>(with_outputs(sorted, sorted.outputs));
}

}  // namespace lamina::detail
