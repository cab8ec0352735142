#pragma once

#include <vector>

#include "src/core/inputs.hpp"
#include "src/graph/graph.hpp"

namespace lamina::detail {

// Runs a graph by binding its primitives, so it works on concrete tensors and under any layer. Each intermediate is
// freed after its last use.
class Executor {
 public:
  // Stands in for bind_all.
  using Step = FunctionRef<TensorList(const Primitive&, const Inputs&)>;

  explicit Executor(const Graph& graph);

  TensorList operator()(const Inputs& inputs) const;
  TensorList operator()(const Inputs& inputs, Step step) const;

 private:
  const Graph& graph_;
  std::vector<std::size_t> freed_after_;  // For each variable, a node's position.
};

inline TensorList run(const Graph& graph, const Inputs& inputs) { return Executor(graph)(inputs); }

}  // namespace lamina::detail
