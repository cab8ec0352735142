#include "src/graph/expansion.hpp"

#include <range/v3/view/enumerate.hpp>
#include <range/v3/view/zip.hpp>

#include "src/core/lists.hpp"

namespace lamina::detail {
namespace {

// Returns the variables that the outputs of `source` have got.
Vars append_expanded(Graph& graph, const Graph& source, const Vars& inputs, Expansion expansion) {
  std::vector<Var> renamed(source.variables.size());
  const auto renaming = [&](Var var) { return renamed[var]; };
  for (const auto& [var, variable] : ranges::views::enumerate(source.variables))
    if (variable.constant.defined()) renamed[var] = graph.add_variable(variable.type, variable.constant);
  for (const auto& [input, var] : ranges::views::zip(source.inputs, inputs)) renamed[input] = var;
  for (Node node : source.nodes) {
    const std::optional<Graph> body = expansion(node);
    const auto as_it_is = [](Node&) { return std::optional<Graph>(); };
    const Vars results = body
                             ? append_expanded(graph, *body, list_of<Vars>(node.inputs, renaming), as_it_is)
                             : graph.add_node(node.primitive, list_of<Node::Operands>(node.inputs, renaming)).results();
    std::ranges::copy(results, renamed.begin() + node.first_output);
  }
  return list_of<Vars>(source.outputs, renaming);
}

}  // namespace

Graph with_nodes_expanded(const Graph& graph, Expansion expansion) {
  Graph expanded;
  expanded.order = graph.order;
  for (const Var input : graph.inputs) expanded.add_input(graph.type(input));
  expanded.outputs = append_expanded(expanded, graph, expanded.inputs, expansion);
  return expanded;
}

}  // namespace lamina::detail
