#pragma once

#include <cstdint>
#include <vector>

#include "lamina/detail/function_ref.hpp"
#include "lamina/tensor.hpp"
#include "src/primitives/primitive.hpp"

namespace lamina::detail {

// An index into a graph's variables.
using Var = std::uint32_t;
using Vars = SmallVector<Var, 12>;

// An input, a constant, or a result of one node.
struct Variable {
  TensorType type;
  Tensor constant{};  // Concrete, if defined.
};

struct Node {
  using Operands = SmallVector<Var, 4>;

  Primitive primitive;
  Operands inputs;
  Var first_output;
  std::uint32_t output_count;

  Vars results() const {
    Vars vars;
    for (Var i = 0; i < output_count; ++i) vars.push_back(first_output + i);
    return vars;
  }
};

// What running a primitive or a graph may do besides computing.
struct Effects {
  bool throws = false;
  bool calls_user = false;
  // It holds one of those, or a loop that may not end, or a rule that may: so it must know which examples are active.
  bool needs_masking = false;
  bool communicates = false;  // It holds a Collective, or the transpose of one of its primitives does.

  bool any() const { return throws || calls_user; }
};

// A straight-line program, with its nodes in the order they run.
struct Graph {
  std::vector<Variable> variables;
  Vars inputs;
  std::vector<Node> nodes;
  Vars outputs;
  Effects effects;
  int depth = 0;  // How deeply the graphs in its nodes nest.
  // How many derivatives were pending when it was recorded, if that shaped it, as it does a frozen rule.
  std::optional<int> order;

  bool is_right_to_order(int derivatives) const { return !order || derivatives <= *order; }
  const TensorType& type(Var var) const { return variables[var].type; }
  TypeList types(const Vars& vars) const;

  Var add_variable(TensorType type, Tensor constant = {}) {
    variables.push_back({std::move(type), std::move(constant)});
    return static_cast<Var>(variables.size() - 1);
  }
  Var add_input(const TensorType& type) { return inputs.emplace_back(add_variable(type)); }
  // Appends a node, with new variables for its results.
  const Node& add_node(const Primitive& primitive, Node::Operands operands);
};

inline TypeList input_types(const Graph& graph) { return graph.types(graph.inputs); }
inline TypeList output_types(const Graph& graph) { return graph.types(graph.outputs); }

// result_type, for a primitive that is known only at run time.
TypeList result_types(const Primitive& primitive, const TypeList& operands);

Effects effects_of(const Primitive& primitive);

// Every graph that a primitive holds.
std::vector<const Graph*> graphs_in(const Primitive& primitive);
// Those that running it runs.
std::vector<const Graph*> bodies_of(const Primitive& primitive);

// Whether a primitive of the graph passes the test, or one of its bodies at any depth.
bool any_primitive(const Graph& graph, FunctionRef<bool(const Primitive&)> test);

// The ranks that its collectives go over, each once and in order.
std::vector<const Ranks*> ranks_of(const Graph& graph);

// The primitive with its bodies and their counterparts replaced. A CustomCall or a compiled call is left whole.
Primitive map_graphs(const Primitive& primitive, FunctionRef<GraphPtr(const Graph&)> replace);

}  // namespace lamina::detail
