#include "src/graph/cones.hpp"

#include <algorithm>
#include <map>
#include <ranges>

namespace lamina::detail {

Cones::Cones(const Graph& graph) : producers_(graph.variables.size()), uses_(graph.variables.size()) {
  for (const Var output : graph.outputs) ++uses_[output];
  for (const Node& node : std::views::reverse(graph.nodes)) {
    const bool is_live = effects_of(node.primitive).any() ||
                         std::ranges::any_of(node.results(), [&](Var var) { return uses_[var] > 0; });
    for (const Var input : node.inputs) uses_[input] += is_live ? 1 : 0;
    std::fill_n(producers_.begin() + node.first_output, node.output_count, &node);
  }
}

// Variables are numbered in the order of their nodes, so all the readers of the highest one have been seen.
Cone Cones::of(Var root) const {
  Cone cone;
  std::map<Var, std::size_t> uses_inside{{root, 1}};
  const auto is_only_inside = [&](Var var) { return uses_[var] == (uses_inside.contains(var) ? uses_inside[var] : 0); };
  while (!uses_inside.empty()) {
    const Var var = uses_inside.rbegin()->first;
    const Node* node = producers_[var];
    if (node == nullptr || effects_of(node->primitive).calls_user ||
        !std::ranges::all_of(node->results(), is_only_inside)) {
      cone.sources.push_back(var);
      uses_inside.erase(var);
      continue;
    }
    cone.nodes.push_back(node);
    for (const Var result : node->results()) uses_inside.erase(result);
    for (const Var input : node->inputs) ++uses_inside[input];
  }
  return cone;
}

}  // namespace lamina::detail
