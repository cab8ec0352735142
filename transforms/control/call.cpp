#include "transforms/control/call.hpp"

#include <mutex>
#include <numeric>
#include <range/v3/view/zip.hpp>
#include <ranges>

#include "src/cuda/checks.hpp"
#include "src/graph/dataflow.hpp"
#include "src/graph/simplify.hpp"
#include "src/runtime/compiled_graph.hpp"
#include "transforms/control/sorted_sweeps.hpp"
#include "transforms/control/wavefronts.hpp"
#include "transforms/provenance/roots.hpp"

namespace lamina::detail {
namespace {

constexpr std::size_t max_derived_calls = 32;

}  // namespace

// Outlines all but the tail: the multiples of roots that the outputs are made of.
GraphPtr expose_roots(const Graph& body) {
  Flags is_part(body.variables.size());
  for (const Node& node : body.nodes)
    if (node.output_count == 1)
      is_part[node.first_output] = makes_multiple_of_root(node.primitive, facts_at(is_part, node.inputs));

  Flags is_exposed(body.variables.size());
  for (const Var output : body.outputs) is_exposed[output] = true;
  std::vector<const Node*> tail;
  Vars of_head;
  for (const Node& node : std::views::reverse(body.nodes)) {
    for (const Var result : node.results())
      if (is_exposed[result] && !is_part[result]) of_head.push_back(result);
    if (node.output_count != 1 || !is_exposed[node.first_output] || !is_part[node.first_output]) continue;
    tail.push_back(&node);
    for (const Var input : node.inputs) is_exposed[input] = true;
  }
  if (tail.empty() && of_head.size() == body.outputs.size()) return nullptr;

  Graph graph = body;
  graph.nodes.clear();
  std::vector<Var> renamed(body.variables.size());
  std::iota(renamed.begin(), renamed.end(), 0);
  const auto add = [&](const Primitive& primitive, std::span<const Var> inputs, const Vars& results) {
    const std::vector<Var> operands = facts_at(renamed, inputs);
    const Vars added = graph.add_node(primitive, {operands.begin(), operands.end()}).results();
    for (const auto& [result, var] : ranges::views::zip(results, added)) renamed[result] = var;
  };
  add(compiled_call(std::make_shared<const Graph>(with_outputs(body, of_head))), body.inputs, of_head);
  for (const Node* node : std::views::reverse(tail)) add(node->primitive, node->inputs, node->results());
  for (Var& output : graph.outputs) output = renamed[output];
  return std::make_shared<const Graph>(with_outputs(graph, graph.outputs));
}

ClosedCall compiled_call(const GraphPtr& body) {
  return {body, std::make_shared<const CompiledGraph>(with_sorted_sweeps(with_wavefronts(body))),
          std::make_shared<DerivedCalls>()};
}

DerivedCalls::AnyOutcome DerivedCalls::find_or_make(const Derivation& key, FunctionRef<AnyOutcome()> make) {
  const auto move_to_front = [&] {
    const auto found = std::ranges::find(outcomes_, key, &decltype(outcomes_)::value_type::first);
    if (found == outcomes_.end()) return false;
    outcomes_.splice(outcomes_.begin(), outcomes_, found);
    return true;
  };
  std::unique_lock lock(mutex_);
  if (move_to_front()) return outcomes_.front().second;
  lock.unlock();
  gpu::raise_own_failure();  // Or it would spoil the constants of the recording for good.
  const auto lazily = allow_lazy_constants();
  const AnyOutcome made = make();
  lock.lock();
  if (!move_to_front()) outcomes_.emplace_front(key, made);  // Another thread may have got there first.
  if (outcomes_.size() > max_derived_calls) outcomes_.pop_back();
  return outcomes_.front().second;
}

}  // namespace lamina::detail
