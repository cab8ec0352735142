// The forward layer with its tangents recorded gives a linear graph: run forwards it is a jvp, and backwards a vjp.
#include "src/dispatch/bind.hpp"
#include "src/graph/identity.hpp"
#include "transforms/arguments.hpp"
#include "transforms/collectives/collectives.hpp"
#include "transforms/jvp.hpp"
#include "transforms/tangent_recorder.hpp"
#include "transforms/transpose.hpp"

namespace lamina::detail {
namespace {

void require_replicated(const Ranks* ranks, const TensorList& primals, const LinearMap& map) {
  require_replicated_arguments(ranks, primals);
  require_replicated_slopes(ranks, map);
}

[[gnu::always_inline]] inline ValuesAndTangents gradient_of(const char* transform, Linearized&& linear) {
  const Tensor& value = linear.result.values[0];
  const ErrorContext context(transform);
  if (value.numel() != 1)
    fail<ShapeError>("the function must return one element, got shape {}; sum it, or use jacrev or jacfwd",
                     value.shape());
  const Cotangent one{filled_like(value, 1)};
  TensorList gradients = run_backward_dense(*linear.map.program.graph, linear.map.residuals, {&one, 1});
  return {std::move(linear.result), std::move(gradients)};
}

}  // namespace

Linearized flat_linearize(const char* transform, FlatFunction f, const TensorList& primals) {
  require_differentiable(transform, primals);
  const ErrorContext context(transform);
  TangentRecorder recorder(transform);
  Duals arguments;
  for (const Tensor& primal : primals) arguments.push_back({primal, recorder.argument(type_of(primal))});
  ValuesAndTangents out = run_forward_with_aux(transform, arguments, f);
  Closure tape = recorder.finish(out.tangents);
  Linearized linear{std::move(out.result), {{std::move(tape.graph)}, std::move(tape.captures)}};
  if (linear.map.program.graph->effects.communicates)
    for (const Ranks* ranks : ranks_of(*linear.map.program.graph)) require_replicated(ranks, primals, linear.map);
  return linear;
}

bool LinearProgram::operator==(const LinearProgram& other) const {
  return graph == other.graph || same_graph(*graph, *other.graph);
}

TensorList push_forward(const char* transform, const LinearMap& map, const TensorList& tangents) {
  const ErrorContext context(transform);
  const Graph& graph = *map.program.graph;
  const TypeList types = input_types(graph);
  require_like(transform, "tangent", tangents, "primal", types);
  require_like(transform, "residual", map.residuals, "one that was saved", part_of(types, tangents.size()));
  return run_with_masks(transform, unmasked_seeds(tangents, map.residuals),
                        [&](const TensorList& tracers) { return run(graph, chain(tracers, map.residuals)); });
}

TensorList pull_back(const char* transform, const LinearMap& map, const TensorList& cotangents) {
  const ErrorContext context(transform);
  const Graph& graph = *map.program.graph;
  require_like(transform, "cotangent", cotangents, "result", output_types(graph));
  require_like(transform, "residual", map.residuals, "one that was saved",
               graph.types(part_of(graph.inputs, graph.inputs.size() - map.residuals.size())));
  for (const Ranks* ranks : ranks_of(graph)) require_replicated_arguments(ranks, cotangents);
  return run_backward_dense(graph, map.residuals, unmasked_seeds(cotangents, map.residuals));
}

ValuesAndTangents flat_grad(const char* transform, FlatFunction f, const TensorList& primals, const Ranks* ranks) {
  if (ranks == nullptr) return gradient_of(transform, flat_linearize(transform, f, primals));
  return with_errors_held([&] {
    Linearized linear = flat_linearize(transform, f, primals);
    const ErrorContext context(transform);
    if (std::ranges::count(ranks_of(*linear.map.program.graph), ranks) == 0)
      require_replicated(ranks, primals, linear.map);
    return gradient_of(transform, std::move(linear));
  });
}

}  // namespace lamina::detail
