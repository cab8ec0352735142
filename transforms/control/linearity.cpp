// The degree of each variable of a graph as a polynomial in the arguments.
#include "transforms/control/linearity.hpp"

#include "src/graph/dataflow.hpp"
#include "transforms/control/offsets.hpp"
#include "transforms/derivative_rules/linear_operands.hpp"

namespace lamina::detail {
namespace {

enum class Degree : std::uint8_t { Constant, Linear, Nonlinear };
using Degrees = std::vector<Degree>;

Degrees output_degrees(const Graph& graph, const Degrees& inputs);

Degrees degrees_through_bodies(const Primitive& primitive, const Degrees& operands) {
  Degrees results = through_bodies(primitive, operands, output_degrees, std::ranges::max);
  const auto* loop = std::get_if<While>(&primitive);
  const bool is_steered = loop != nullptr ? results[0] != Degree::Constant
                                          : std::holds_alternative<Cond>(primitive) && operands[0] != Degree::Constant;
  if (is_steered) std::ranges::fill(results, Degree::Nonlinear);
  // Its transpose could not go into a kernel.
  if (loop != nullptr && !loop->max_steps) std::ranges::replace(results, Degree::Linear, Degree::Nonlinear);
  return results;
}

Degrees output_degrees(const Graph& graph, const Degrees& inputs) {
  const auto of_node = [&](const Node& node, const Degrees& operands) {
    if (!bodies_of(node.primitive).empty() && !std::holds_alternative<LinearCall>(node.primitive))
      return degrees_through_bodies(node.primitive, operands);
    const Degree highest = operands.empty() ? Degree::Constant : std::ranges::max(operands);
    const auto varies = list_of<Flags>(operands, [](Degree operand) { return operand != Degree::Constant; });
    const bool is_kept =
        highest == Degree::Constant || (node.output_count > 0 && is_floating(graph.type(node.first_output).dtype) &&
                                        is_linear_in(node.primitive, varies));
    return Degrees(node.output_count, is_kept ? highest : Degree::Nonlinear);
  };
  return propagate(graph, inputs, [](const Tensor&) { return Degree::Constant; }, of_node);
}

}  // namespace

bool is_affine(const Graph& graph, const Flags& inputs) {
  const auto degrees = list_of<Degrees>(inputs, [](bool varies) { return varies ? Degree::Linear : Degree::Constant; });
  return std::ranges::count(output_degrees(graph, degrees), Degree::Nonlinear) == 0;
}

bool is_linear(const Closure& closure) {
  Flags is_argument(closure.graph->inputs.size() - closure.captures.size(), true);
  is_argument.resize(closure.graph->inputs.size());
  const Flags vanishing = vanishing_outputs(*closure.graph, is_argument);
  return count_set(vanishing) == vanishing.size() && is_affine(*closure.graph, is_argument);
}

}  // namespace lamina::detail
