// The degree of each variable of a graph as a polynomial in the arguments.
#include "transforms/control/linearity.hpp"

#include "src/graph/dataflow.hpp"
#include "transforms/control/offsets.hpp"

namespace lamina::detail {
namespace {

enum class Degree : std::uint8_t { Constant, Linear, Nonlinear };
using Degrees = std::vector<Degree>;

// Whether a primitive is linear in the flagged operands together.
template <PrimitiveStruct P>
bool is_linear_in([[maybe_unused]] const P& op, const Flags& varies) {
  [[maybe_unused]] const bool in_one = count_set(varies) == 1;
  if constexpr (std::same_as<P, Unary>) return op.fn == UnaryFn::Neg;
  else if constexpr (std::same_as<P, Binary>)
    return op.fn == BinaryFn::Add || op.fn == BinaryFn::Sub ||
           (in_one && (op.fn == BinaryFn::Mul || op.fn == (varies[0] ? BinaryFn::Div : BinaryFn::Gate)));
  else if constexpr (std::same_as<P, Fma>) return !varies[0] || !varies[1];
  else if constexpr (signature_v<P>.linearity == Linearity::Multilinear) return in_one;
  else if constexpr (std::same_as<P, MatrixExp>) return in_one && !varies[0];
  else if constexpr (signature_v<P>.linearity == Linearity::InLastOperand) return in_one && varies.back();
  else if constexpr (OneOf<P, Reduce, Cumulative, Scatter>) return op.combiner == Combiner::Sum;
  else if constexpr (std::same_as<P, LinearCall>) return count_set(part_of(varies, op.backward->outputs.size())) == 0;
  else return signature_v<P>.is_transposable();
}

Degrees output_degrees(const Graph& graph, const Degrees& inputs);

Degrees degrees_through_bodies(const Primitive& primitive, const Degrees& operands) {
  Degrees results = through_bodies(primitive, operands, output_degrees, std::ranges::max);
  const auto* loop = std::get_if<While>(&primitive);
  const bool is_steered = loop != nullptr ? results[0] != Degree::Constant
                                          : std::holds_alternative<Cond>(primitive) && operands[0] != Degree::Constant;
  if (is_steered) std::ranges::fill(results, Degree::Nonlinear);
  if (loop != nullptr && !loop->max_steps) std::ranges::replace(results, Degree::Linear, Degree::Nonlinear);
  return results;
}

Degrees output_degrees(const Graph& graph, const Degrees& inputs) {
  const auto of_node = [&](const Node& node, const Degrees& operands) {
    if (!bodies_of(node.primitive).empty() && !std::holds_alternative<LinearCall>(node.primitive))
      return degrees_through_bodies(node.primitive, operands);
    Degree highest = Degree::Constant;
    Flags varies;
    for (const Degree operand : operands) {
      highest = std::max(highest, operand);
      varies.push_back(operand != Degree::Constant);
    }
    const bool is_kept = highest == Degree::Constant ||
                         (node.output_count > 0 && is_floating(graph.type(node.first_output).dtype) &&
                          std::visit([&](const auto& op) { return is_linear_in(op, varies); }, node.primitive));
    return Degrees(node.output_count, is_kept ? highest : Degree::Nonlinear);
  };
  return propagate(graph, inputs, [](const Tensor&) { return Degree::Constant; }, of_node);
}

}  // namespace

bool is_linear(const Closure& closure) {
  Degrees inputs(closure.graph->inputs.size() - closure.captures.size(), Degree::Linear);
  inputs.resize(closure.graph->inputs.size(), Degree::Constant);
  return !may_add_offset(closure) && std::ranges::count(output_degrees(*closure.graph, inputs), Degree::Nonlinear) == 0;
}

}  // namespace lamina::detail
