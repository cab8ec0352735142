#pragma once

#include <algorithm>
#include <concepts>
#include <range/v3/view/zip.hpp>

#include "src/graph/loops.hpp"

// Forward dataflow analysis, with one fact for each variable.
namespace lamina::detail {

template <class Fact>
std::vector<Fact> facts_at(const std::vector<Fact>& facts, std::span<const Var> vars) {
  std::vector<Fact> some;
  some.reserve(vars.size());
  for (const Var var : vars) some.push_back(facts[var]);
  return some;
}

// The facts of a graph's outputs. `of_node` gives those of a node's results from those of its operands.
template <class Fact, std::invocable<const Tensor&> OfConstant,
          std::invocable<const Node&, const std::vector<Fact>&> OfNode>
std::vector<Fact> propagate(const Graph& graph, const std::vector<Fact>& inputs, const OfConstant& of_constant,
                            const OfNode& of_node) {
  std::vector<Fact> facts;
  facts.reserve(graph.variables.size());
  for (const Variable& variable : graph.variables)
    facts.push_back(variable.constant.defined() ? of_constant(variable.constant) : Fact{});
  for (const auto& [input, fact] : ranges::views::zip(graph.inputs, inputs)) facts[input] = fact;
  for (const Node& node : graph.nodes) {
    const std::vector<Fact> results = of_node(node, facts_at(facts, node.inputs));
    std::copy(results.begin(), results.end(), facts.begin() + node.first_output);
  }
  return facts_at(facts, graph.outputs);
}

// The facts of the results of a primitive that has bodies: the join over its branches, and the fixed point of a loop.
template <class Fact, std::invocable<const Graph&, const std::vector<Fact>&> OfBody, std::invocable<Fact, Fact> Join>
std::vector<Fact> through_bodies(const Primitive& primitive, std::vector<Fact> operands, const OfBody& of_body,
                                 const Join& join) {
  const std::size_t carries = carries_of(primitive);
  while (true) {
    std::vector<Fact> results = part_of(operands, 0, carries);
    for (const Graph* body : bodies_of(primitive)) {
      std::vector<Fact> own = of_body(*body, part_of(operands, operands.size() - body->inputs.size()));
      std::transform(results.begin(), results.end(), own.begin(), own.begin(), join);
      results = std::move(own);
    }
    if (part_of(results, 0, carries) == part_of(operands, 0, carries)) return results;
    std::copy_n(results.begin(), carries, operands.begin());
  }
}

}  // namespace lamina::detail
