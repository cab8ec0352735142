#include "src/graph/graph.hpp"

#include "src/core/nesting.hpp"
#include "src/primitives/user_functions.hpp"

namespace lamina::detail {
namespace {

void merge(Effects& into, const Effects& other) {
  into.throws |= other.throws;
  into.calls_user |= other.calls_user;
  into.needs_masking |= other.needs_masking;
}

// Calls f on each graph of a primitive, which may be const.
template <class P, class F>
void for_each_graph([[maybe_unused]] P& op, [[maybe_unused]] const F& f) {
  if constexpr (requires { op.body; }) f(op.body);
  if constexpr (requires { op.if_true; }) f(op.if_true), f(op.if_false);
  if constexpr (requires { op.backward; }) {
    if (op.forward) f(op.forward);
    f(op.backward);
    if (op.inverse) f(op.inverse), f(op.inverse_backward);
  }
}

template <PrimitiveStruct P>
Effects effects_of_struct(const P& op) {
  constexpr Effect effect = P::signature.effect;
  Effects effects{effect == Effect::Throws, effect == Effect::CallsUser, false};
  for_each_graph(op, [&](const GraphPtr& graph) { merge(effects, graph->effects); });
  if constexpr (std::same_as<P, CustomCall>) effects = op.function->recorded_value->effects;
  effects.needs_masking |=
      effects.any() || std::same_as<P, While> || std::same_as<P, CustomCall> || std::same_as<P, Root>;
  return effects;
}

// Calling a jit function adds its depth without any nested call. A rule may turn one level into two, as that of a loop.
template <PrimitiveStruct P>
int checked_depth(const P& op) {
  int depth = 0;
  for_each_graph(op, [&](const GraphPtr& graph) { depth = std::max(depth, graph->depth + 1); });
  if constexpr (std::same_as<P, CustomCall>) depth = op.function->recorded_value->depth + 1;
  if constexpr (std::same_as<P, Root>) depth = std::max(op.residual->depth, op.solver ? op.solver->depth : 0) + 1;
  if (depth > 2 * max_nesting) fail_nested_too_deeply();
  return depth;
}

void add_results(Graph& graph, TensorType&& type) {
  require_valid_shape(type.shape);
  graph.variables.emplace_back(std::move(type));
}
void add_results(Graph& graph, TypeList&& types) {
  for (TensorType& type : types) add_results(graph, std::move(type));
}

}  // namespace

TypeList Graph::types(const Vars& vars) const {
  TypeList list;
  list.reserve(vars.size());
  for (const Var var : vars) list.push_back(type(var));
  return list;
}

const Node& Graph::add_node(const Primitive& primitive, Node::Operands operands) {
  const auto first = static_cast<Var>(variables.size());
  std::visit(
      [&]<class P>(const P& op) {
        if constexpr (P::signature.arity == variadic)
          add_results(*this, result_type(op, types(Vars(operands.begin(), operands.end()))));
        else
          add_results(*this, spread_operands<P>([&](auto... vars) { return result_type(op, variables[vars].type...); },
                                                operands));
        if constexpr (P::signature.effect == Effect::OfItsGraphs) depth = std::max(depth, checked_depth(op));
        if constexpr (P::signature.effect != Effect::None) merge(effects, effects_of_struct(op));
      },
      primitive);
  return nodes.emplace_back(primitive, std::move(operands), first,
                            static_cast<std::uint32_t>(variables.size() - first));
}

TypeList result_types(const Primitive& primitive, const TypeList& operands) {
  Graph graph;
  Node::Operands inputs;
  for (const TensorType& type : operands) inputs.push_back(graph.add_input(type));
  const Node& node = graph.add_node(primitive, std::move(inputs));
  for (Var i = 0; i < node.output_count; ++i) graph.outputs.push_back(node.first_output + i);
  return output_types(graph);
}

Effects effects_of(const Primitive& primitive) {
  return std::visit([](const auto& op) { return effects_of_struct(op); }, primitive);
}

std::vector<const Graph*> bodies_of(const Primitive& primitive) {
  return std::visit(
      []([[maybe_unused]] const auto& op) -> std::vector<const Graph*> {
        if constexpr (requires { op.body; }) return {op.body.get()};
        else if constexpr (requires { op.if_true; }) return {op.if_true.get(), op.if_false.get()};
        else if constexpr (requires { op.function->recorded_value; }) return {op.function->recorded_value.get()};
        else if constexpr (requires { op.forward; })
          return std::vector<const Graph*>(op.forward ? 1 : 0, op.forward.get());
        else return {};
      },
      primitive);
}

Primitive map_graphs(const Primitive& primitive, FunctionRef<GraphPtr(const Graph&)> replace) {
  Primitive mapped = primitive;
  std::visit([&](auto& op) { for_each_graph(op, [&](GraphPtr& graph) { graph = replace(*graph); }); }, mapped);
  return mapped;
}

}  // namespace lamina::detail
