#include "transforms/sparse/placement.hpp"

#include <range/v3/view/enumerate.hpp>

#include "src/core/lists.hpp"
#include "src/dispatch/devices.hpp"

namespace lamina::detail::sparse {
namespace {

// It holds the user's code or a rule, which takes its tensors where it was recorded with them.
bool stays_in_place(const Primitive& primitive) {
  const auto* call = std::get_if<ClosedCall>(&primitive);
  return call != nullptr ? !call->is_checkpoint()
                         : is_one_of<External, CustomCall, Root, TapeValue, TapeSlope>(primitive);
}

}  // namespace

GraphPtr placed_on(const Graph& graph, Device device) {
  Graph placed;
  placed.order = graph.order;
  const auto type_there = [&](Var var) { return TensorType{graph.type(var).shape, graph.type(var).dtype, device}; };
  const auto moved = [&](Var var, Device to) {
    if (placed.type(var).device == to) return var;
    return placed.add_node(Convert{placed.type(var).dtype, to}, {var}).first_output;
  };

  std::vector<Var> renamed(graph.variables.size());
  for (const Var input : graph.inputs) renamed[input] = placed.add_input(type_there(input));
  for (Var var = 0; var < graph.variables.size(); ++var)
    if (const Tensor& constant = graph.variables[var].constant; constant.defined())
      renamed[var] = placed.add_variable(type_there(var), transfer(constant, device));
  for (const Node& node : graph.nodes) {
    if (const auto* convert = std::get_if<Convert>(&node.primitive); convert != nullptr && convert->device) {
      renamed[node.first_output] = renamed[node.inputs[0]];
      continue;
    }
    const bool stays = stays_in_place(node.primitive);
    const auto operands = list_of<Node::Operands>(
        node.inputs, [&](Var input) { return moved(renamed[input], stays ? graph.type(input).device : device); });
    const Primitive primitive =
        stays ? node.primitive : map_graphs(node.primitive, [&](const Graph& body) { return placed_on(body, device); });
    const Vars results = placed.add_node(primitive, operands).results();
    for (const auto& [i, result] : ranges::views::enumerate(results))
      renamed[node.first_output + i] = moved(result, device);
  }
  placed.outputs = list_of<Vars>(graph.outputs, [&](Var output) { return renamed[output]; });
  return std::make_shared<const Graph>(std::move(placed));
}

}  // namespace lamina::detail::sparse
