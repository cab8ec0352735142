#pragma once

#include <unordered_map>
#include <vector>

#include "src/compiler/ir/flow.hpp"
#include "src/graph/graph.hpp"

namespace lamina::detail::compiler {

inline constexpr Axis unrolled = -1;

// A part of a dim. A looped one has an axis; an unrolled one gets separate code for each position, in which the zeros
// and ones of a Jacobian's basis fold away.
struct Factor {
  std::int64_t extent;
  Axis axis = unrolled;

  bool operator==(const Factor&) const = default;
};

// How to go through a tensor: the factors of each dim, outermost first. A dim of size 1 has none, and no axis is there
// twice.
using Factors = std::vector<Factor>;
using Form = std::vector<Factors>;

// A form for each variable of a graph, and of the graphs inside it.
struct Forms {
  std::vector<Form> variables;
  std::unordered_map<const Node*, std::vector<Forms>> bodies;
};

// Chooses forms that agree across ops, so that these can share loops. Any choice gives the same results.
Forms choose_forms(const Graph& graph, Flow& flow);

// The graphs that running a primitive runs.
std::vector<const Graph*> bodies_of(const Primitive& primitive);

}  // namespace lamina::detail::compiler
