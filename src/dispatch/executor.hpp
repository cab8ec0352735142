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
  // Runs a Scatter, a loop or a cond, and is handed the operands that nothing needs afterwards.
  using Update = FunctionRef<TensorList(const Primitive&, TensorList)>;

  explicit Executor(const Graph& graph);

  TensorList operator()(const Inputs& inputs, Step step) const;
  // The same on inputs that are handed over, so that a table can reach `update` with no other owner.
  TensorList operator()(TensorList inputs, Step step, Update update) const;

 private:
  using Values = SmallVector<Tensor, 64>;

  TensorList run(Values& values, Step step, const Update* update) const;

  const Graph& graph_;
  std::vector<std::size_t> freed_after_;  // For each variable, a node's position.
};

}  // namespace lamina::detail
