#include "src/graph/graph.hpp"

#include "src/core/nesting.hpp"
#include "src/primitives/user_functions.hpp"

namespace lamina::detail {
namespace {

void merge(Effects& into, const Effects& other) {
  into.throws |= other.throws;
  into.calls_user |= other.calls_user;
  into.needs_masking |= other.needs_masking;
  into.communicates |= other.communicates;
}

// Calls visit(pointer, role) on each graph of a primitive, which may be const.
template <class P, class Visit>
void for_each_graph([[maybe_unused]] P& op, [[maybe_unused]] const Visit& visit) {
  if constexpr (signature_v<std::remove_const_t<P>>.effect == Effect::OfItsGraphs)
    P::for_each_graph(op, [&](auto& graph, GraphRole role) {
      if (graph) visit(graph, role);
    });
}

std::vector<const Graph*> graphs_up_to(GraphRole last, const Primitive& primitive) {
  std::vector<const Graph*> graphs;
  const auto add = [&](const GraphPtr& graph, GraphRole role) {
    if (role <= last) graphs.push_back(graph.get());
  };
  std::visit([&](const auto& op) { for_each_graph(op, add); }, primitive);
  return graphs;
}

template <PrimitiveStruct P>
Effects effects_of_struct(const P& op) {
  constexpr Effect effect = signature_v<P>.effect;
  Effects effects{effect == Effect::Throws, effect == Effect::CallsUser, false, std::same_as<P, Collective>};
  for_each_graph(op, [&](const GraphPtr& graph, GraphRole role) {
    if (role != GraphRole::Rule) merge(effects, graph->effects);
  });
  effects.needs_masking |= effects.any() || OneOf<P, While, CustomCall, Root>;
  return effects;
}

// Calling a jit function adds its depth without any nested call. A rule may turn one level into two, as that of a loop.
int checked_depth(const Primitive& primitive) {
  int depth = 0;
  for (const Graph* graph : graphs_in(primitive)) depth = std::max(depth, graph->depth + 1);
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
        if constexpr (signature_v<P>.arity == variadic)
          add_results(*this, result_type(op, types(Vars(operands.begin(), operands.end()))));
        else
          add_results(*this, spread_operands<P>([&](auto... vars) { return result_type(op, variables[vars].type...); },
                                                operands));
        if constexpr (signature_v<P>.effect == Effect::OfItsGraphs) depth = std::max(depth, checked_depth(primitive));
        if constexpr (signature_v<P>.effect != Effect::None) merge(effects, effects_of_struct(op));
      },
      primitive);
  return nodes.emplace_back(primitive, std::move(operands), first,
                            static_cast<std::uint32_t>(variables.size() - first));
}

TypeList result_types(const Primitive& primitive, const TypeList& operands) {
  Graph graph;
  Node::Operands inputs;
  for (const TensorType& type : operands) inputs.push_back(graph.add_input(type));
  return graph.types(graph.add_node(primitive, std::move(inputs)).results());
}

Effects effects_of(const Primitive& primitive) {
  return std::visit([](const auto& op) { return effects_of_struct(op); }, primitive);
}

std::vector<const Graph*> graphs_in(const Primitive& primitive) { return graphs_up_to(GraphRole::Rule, primitive); }
std::vector<const Graph*> bodies_of(const Primitive& primitive) { return graphs_up_to(GraphRole::Body, primitive); }

bool any_primitive(const Graph& graph, FunctionRef<bool(const Primitive&)> test) {
  const auto in_body = [&](const Graph* body) { return any_primitive(*body, test); };
  return std::ranges::any_of(graph.nodes, [&](const Node& node) {
    return test(node.primitive) || std::ranges::any_of(bodies_of(node.primitive), in_body);
  });
}

std::vector<const Ranks*> ranks_of(const Graph& graph) {
  std::vector<const Ranks*> all;
  const auto add = [&](const Ranks* ranks) {
    if (std::ranges::find(all, ranks) == all.end()) all.push_back(ranks);
  };
  if (!graph.effects.communicates) return all;
  for (const Node& node : graph.nodes) {
    if (const auto* op = std::get_if<Collective>(&node.primitive)) add(op->ranks);
    for (const Graph* inner : graphs_up_to(GraphRole::Counterpart, node.primitive))
      std::ranges::for_each(ranks_of(*inner), add);
  }
  return all;
}

Primitive map_graphs(const Primitive& primitive, FunctionRef<GraphPtr(const Graph&)> replace) {
  const auto assign = [&]<class Pointer>([[maybe_unused]] Pointer& graph, [[maybe_unused]] GraphRole role) {
    if constexpr (!std::is_const_v<Pointer>)
      if (role != GraphRole::Rule) graph = replace(*graph);
  };
  Primitive mapped = primitive;
  std::visit([&](auto& op) { for_each_graph(op, assign); }, mapped);
  return mapped;
}

}  // namespace lamina::detail
