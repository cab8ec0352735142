#include <range/v3/view/enumerate.hpp>
#include <ranges>

#include "src/graph/loops.hpp"
#include "src/graph/simplify.hpp"

namespace lamina::detail {
namespace {

// A node, less the operands and results that are not flagged.
struct Narrowed {
  Primitive primitive;
  Flags operands, results;
};

Graph with_flagged_outputs(const Graph& graph, const Flags& outputs) {
  return with_outputs(graph, flagged(graph.outputs, outputs));
}

GraphPtr with_flagged_inputs(Graph graph, const Flags& inputs) {
  graph.inputs = flagged(graph.inputs, inputs);
  return std::make_shared<const Graph>(std::move(graph));
}

Narrowed narrowed(const Cond& op, const Flags& results) {
  const Graph if_true = with_flagged_outputs(*op.if_true, results);
  const Graph if_false = with_flagged_outputs(*op.if_false, results);
  const Flags used = either(used_inputs(if_true), used_inputs(if_false));
  return {Cond{with_flagged_inputs(if_true, used), with_flagged_inputs(if_false, used)}, chain(Flags{true}, used),
          results};
}

// A carry stays if it is needed after the loop, or by a later step.
Narrowed narrowed(const Scan& op, const Flags& results) {
  Graph body = with_flagged_outputs(*op.body, results);
  const Flags used = either(used_inputs(body), part_of(results, 0, op.carries));
  const LoopOperands<Flags> groups = grouped(op, used);
  if (const Flags more = either(results, groups.carries); more != results) return narrowed(op, more);
  return {with_operands(op, flagged(groups, groups), with_flagged_inputs(std::move(body), used)), used, results};
}

Narrowed narrowed(const Sweeps& op, const Flags& results) {
  Flags used = either(Flags(op.bodies[0]->inputs.size()), results);
  std::fill_n(used.begin(), op.is_ragged() ? Sweeps::example_steps + 1 : 1, true);
  std::vector<Graph> bodies;
  for (const GraphPtr& body : chain(op.bodies, op.example_bodies))
    used = either(used, used_inputs(bodies.emplace_back(with_flagged_outputs(*body, results))));
  if (const Flags more = part_of(used, 0, results.size()); more != results) return narrowed(op, more);
  Sweeps part{{}, count_set(used, 0, op.carries), op.max_steps};
  for (auto&& [i, body] : ranges::views::enumerate(bodies))
    (i < op.bodies.size() ? part.bodies : part.example_bodies).push_back(with_flagged_inputs(std::move(body), used));
  return {std::move(part), used, results};
}

// What calls the user's code is left whole.
std::optional<Narrowed> narrowed(const Primitive& primitive, const Flags& results) {
  if (effects_of(primitive).calls_user) return none;
  if (const auto* op = std::get_if<Cond>(&primitive)) return narrowed(*op, results);
  if (const auto* op = std::get_if<Scan>(&primitive)) return narrowed(*op, results);
  if (const auto* op = std::get_if<Sweeps>(&primitive)) return narrowed(*op, results);
  return none;
}

}  // namespace

Flags used_inputs(const Graph& graph) {
  Flags is_used(graph.variables.size());
  for (const Var output : graph.outputs) is_used[output] = true;
  for (const Node& node : graph.nodes)
    for (const Var input : node.inputs) is_used[input] = true;
  return list_of<Flags>(graph.inputs, [&](Var input) -> bool { return is_used[input]; });
}

Graph with_outputs(const Graph& graph, const Vars& outputs) {
  struct Kept {
    const Node* node;
    std::unique_ptr<const Narrowed> part{};  // Null if it is kept whole.

    Node::Operands inputs() const { return part ? flagged(node->inputs, part->operands) : node->inputs; }
  };

  Flags is_needed(graph.variables.size());
  for (const Var output : outputs) is_needed[output] = true;
  std::vector<Kept> kept;
  for (const Node& node : std::views::reverse(graph.nodes)) {
    const std::size_t end = node.first_output + node.output_count;
    const std::size_t needed = count_set(is_needed, node.first_output, end);
    if (needed == 0 && !effects_of(node.primitive).any()) continue;
    kept.push_back({&node});
    if (needed < node.output_count)
      if (std::optional<Narrowed> part = narrowed(node.primitive, part_of(is_needed, node.first_output, end)))
        kept.back().part = std::make_unique<const Narrowed>(std::move(*part));
    for (const Var input : kept.back().inputs()) is_needed[input] = true;
  }

  Graph pruned;
  pruned.order = graph.order;
  pruned.nodes.reserve(kept.size());
  std::vector<Var> renamed(graph.variables.size());
  for (const Var input : graph.inputs) renamed[input] = pruned.add_input(graph.type(input));
  for (const auto& [var, variable] : ranges::views::enumerate(graph.variables))
    if (is_needed[var] && variable.constant.defined())
      renamed[var] = pruned.add_variable(variable.type, variable.constant);
  for (const Kept& each : std::views::reverse(kept)) {
    const auto& [node, part] = each;
    Node::Operands operands = each.inputs();
    for (Var& operand : operands) operand = renamed[operand];
    Var next = pruned.add_node(part ? part->primitive : node->primitive, std::move(operands)).first_output;
    for (const Var result : part ? flagged(node->results(), part->results) : node->results()) renamed[result] = next++;
  }
  for (const Var output : outputs) pruned.outputs.push_back(renamed[output]);
  return pruned;
}

}  // namespace lamina::detail
