// The forward layer with its tangents recorded gives a linear graph: run forwards it is a jvp, and backwards a vjp.
#include "src/dispatch/bind.hpp"
#include "src/graph/identity.hpp"
#include "transforms/arguments.hpp"
#include "transforms/jvp.hpp"
#include "transforms/tangent_recorder.hpp"
#include "transforms/transpose.hpp"

namespace lamina::detail {

Linearized flat_linearize(const char* transform, FlatFunction f, const TensorList& primals) {
  require_differentiable(transform, primals);
  const ErrorContext context(transform);
  TangentRecorder recorder(transform);
  Duals arguments;
  for (const Tensor& primal : primals) arguments.push_back({primal, recorder.argument(type_of(primal))});
  ValuesAndTangents out = run_forward_with_aux(transform, arguments, f);
  Closure tape = recorder.finish(out.tangents);
  return {std::move(out.result), {{std::move(tape.graph)}, std::move(tape.captures)}};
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
  return run_backward_dense(graph, map.residuals, unmasked_seeds(cotangents, map.residuals));
}

ValuesAndTangents flat_grad(const char* transform, FlatFunction f, const TensorList& primals) {
  auto [result, map] = flat_linearize(transform, f, primals);
  const Tensor& value = result.values[0];
  const ErrorContext context(transform);
  if (value.numel() != 1)
    fail<ShapeError>("the function must return one element, got shape {}; sum it, or use jacrev or jacfwd",
                     value.shape());
  const Cotangent one{filled_like(value, 1)};
  TensorList gradients = run_backward_dense(*map.program.graph, map.residuals, {&one, 1});
  return {std::move(result), std::move(gradients)};
}

}  // namespace lamina::detail
