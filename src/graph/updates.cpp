#include "src/graph/updates.hpp"

#include <map>
#include <range/v3/view/zip.hpp>
#include <ranges>

#include "src/graph/loops.hpp"

namespace lamina::detail {
namespace {

// The writes that lead from an input to a variable, from the last.
struct UpdateChain {
  std::size_t input;
  std::vector<const Node*> writes;
};

// None unless one of the writes is to few elements.
std::optional<UpdateChain> updates_before(const Graph& graph, Var var) {
  if (numel_of(graph.type(var).shape) <= max_small_table) return none;
  std::vector<const Node*> writes;
  bool has_few = false;
  while (const Node* node = producer_of(graph, var = before_reshapes(graph, var))) {
    const auto* scatter = std::get_if<Scatter>(&node->primitive);
    const std::optional<std::size_t> operand =
        scatter != nullptr ? 0 : updated_operand(node->primitive, var - node->first_output);
    if (!operand) return none;
    var = node->inputs[*operand];
    has_few = has_few || scatter == nullptr ||
              touches_few(scatter->place(), graph.type(var).shape, graph.type(node->inputs[1]).shape);
    writes.push_back(node);
  }
  const Var* input = std::ranges::find(graph.inputs, var);
  if (!has_few || input == graph.inputs.end()) return none;
  return UpdateChain{static_cast<std::size_t>(input - graph.inputs.begin()), std::move(writes)};
}

}  // namespace

const Node* producer_of(const Graph& graph, Var var) {
  const auto next = std::ranges::upper_bound(graph.nodes, var, {}, &Node::first_output);
  if (next == graph.nodes.begin()) return nullptr;
  const Node& node = *std::prev(next);
  return var < node.first_output + node.output_count ? &node : nullptr;
}

Var before_reshapes(const Graph& graph, Var var) {
  const Node* node = nullptr;
  while ((node = producer_of(graph, var)) != nullptr && is_one_of<Reshape>(node->primitive)) var = node->inputs[0];
  return var;
}

std::optional<std::size_t> updated_operand(const Primitive& primitive, std::size_t result) {
  const bool is_cond = is_one_of<Cond>(primitive);
  if (!is_cond && result >= carries_of(primitive)) return none;
  for (const Graph* body : bodies_of(primitive)) {
    const std::optional<UpdateChain> chain = updates_before(*body, body->outputs[result]);
    if (chain && is_cond) return chain->input + 1;
    if (chain && chain->input == result) return result;
  }
  return none;
}

Flags sparsely_read_inputs(const Graph& graph) {
  Flags is_read(graph.variables.size());
  for (const Node& node : std::views::reverse(graph.nodes)) {
    if (const auto* op = std::get_if<Gather>(&node.primitive)) {
      if (touches_few(*op, graph.type(node.inputs[0]).shape, graph.type(node.inputs[1]).shape))
        is_read[node.inputs[0]] = true;
    } else if (is_one_of<Reshape>(node.primitive)) {
      if (is_read[node.first_output]) is_read[node.inputs[0]] = true;
    } else if (is_one_of<Cond, Scan>(node.primitive)) {
      for (const Graph* body : bodies_of(node.primitive))
        for (const Var input :
             flagged(part_of(node.inputs, node.inputs.size() - body->inputs.size()), sparsely_read_inputs(*body)))
          is_read[input] = true;
    }
  }
  return list_of<Flags>(graph.inputs, [&](Var input) -> bool { return is_read[input]; });
}

// Writes take the odd stages and keep their order. Every other node takes the first even stage that has its operands.
void hoist_above_updates(Graph& graph) {
  Flags is_write(graph.nodes.size());
  for (const Var output : graph.outputs)
    if (const std::optional<UpdateChain> chain = updates_before(graph, output))
      for (const Node* node : chain->writes) is_write[node - graph.nodes.data()] = true;
  if (count_set(is_write) == 0) return;

  std::vector<std::size_t> ready(graph.variables.size());
  std::multimap<std::size_t, Node> staged;
  std::size_t latest = 0;
  std::size_t after_effects = 0;
  for (Node& node : graph.nodes) {
    const bool writes = is_write[staged.size()];
    const bool has_effect = effects_of(node.primitive).needs_masking;
    std::size_t stage = has_effect ? after_effects : 0;
    for (const Var input : node.inputs) stage = std::max(stage, ready[input]);
    if (writes) stage = std::max(stage, latest) | 1;
    latest = std::max(latest, stage);
    const std::size_t done = writes ? stage + 1 : stage;
    std::fill_n(ready.begin() + node.first_output, node.output_count, done);
    if (has_effect) after_effects = done;
    staged.emplace(stage, std::move(node));
  }
  for (auto&& [node, entry] : ranges::views::zip(graph.nodes, staged)) node = std::move(entry.second);
}

}  // namespace lamina::detail
