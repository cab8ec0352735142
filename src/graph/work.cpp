#include "src/graph/work.hpp"

#include "src/core/lists.hpp"

namespace lamina::detail {

double work_of(const Graph& graph, const Node& node) {
  constexpr std::int64_t guessed_steps = 8;
  if (const std::vector<const Graph*> bodies = bodies_of(node.primitive); !bodies.empty()) {
    std::int64_t runs = is_one_of<While, Sweeps>(node.primitive) ? guessed_steps : 1;
    if (const auto* scan = std::get_if<Scan>(&node.primitive)) runs = scan->length;
    double work = 0;
    for (const Graph* body : bodies) work += static_cast<double>(runs) * work_of(*body);
    return work;
  }
  if (is_one_of<Reshape, Permute, Broadcast, SliceAxis, Concat>(node.primitive)) return 0;
  std::int64_t elements = 0;
  for (const Var var : is_one_of<Gather>(node.primitive) ? node.results() : chain(node.results(), node.inputs))
    elements = std::max(elements, numel_of(graph.type(var).shape));
  if (!is_one_of<MatMul>(node.primitive)) return static_cast<double>(elements);
  return static_cast<double>(numel_of(graph.type(node.first_output).shape)) *
         static_cast<double>(columns_of(graph.type(node.inputs[0]).shape));
}

double work_of(const Graph& graph) {
  double work = 0;
  for (const Node& node : graph.nodes) work += work_of(graph, node);
  return work;
}

}  // namespace lamina::detail
