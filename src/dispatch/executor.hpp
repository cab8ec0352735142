#pragma once

#include <vector>

#include "src/core/inputs.hpp"
#include "src/graph/graph.hpp"

namespace lamina::detail {

// Runs a graph primitive by primitive. Each intermediate is freed after its last use.
class Executor {
 public:
  // Runs one primitive, as bind_step does.
  using Step = FunctionRef<TensorList(const Primitive&, const Inputs&)>;

  explicit Executor(const Graph& graph);

  TensorList operator()(const Inputs& inputs, Step step) const;

 private:
  const Graph& graph_;
  std::vector<std::size_t> freed_after_;  // For each variable, a node's position.
};

}  // namespace lamina::detail
