#pragma once

#include "src/graph/graph.hpp"

namespace lamina::detail {

// The maximum fanout-free cone of a variable: the nodes whose results lead to nothing but it. It stops at a collective
// or the user's code.
struct Cone {
  std::vector<const Node*> nodes;  // The last first.
  Vars sources;                    // What they read of other variables.
};

// Finds each in about the time of its nodes.
class Cones {
 public:
  explicit Cones(const Graph& graph);

  // It has no nodes if the variable has more than one use.
  Cone of(Var root) const;

 private:
  std::vector<const Node*> producers_;  // By variable.
  std::vector<std::size_t> uses_;       // By nodes that are not dead.
};

}  // namespace lamina::detail
