#include "src/dispatch/executor.hpp"

#include "src/core/lists.hpp"
#include "src/core/nesting.hpp"

namespace lamina::detail {

Executor::Executor(const Graph& graph) : graph_(graph), freed_after_(graph.variables.size()) {
  for (std::size_t position = 0; position < graph.nodes.size(); ++position) {
    const Node& node = graph.nodes[position];
    for (const Var input : node.inputs) freed_after_[input] = position;
    for (Var i = 0; i < node.output_count; ++i) freed_after_[node.first_output + i] = position;
  }
  for (const Var output : graph.outputs) freed_after_[output] = graph.nodes.size();
}

TensorList Executor::operator()(const Inputs& inputs, Step step) const {
  Values values(graph_.variables.size());
  for (std::size_t i = 0; i < inputs.size(); ++i) values[graph_.inputs[i]] = inputs[i];
  return run(values, step, nullptr);
}

TensorList Executor::operator()(TensorList inputs, Step step, Update update) const {
  Values values(graph_.variables.size());
  for (std::size_t i = 0; i < inputs.size(); ++i) values[graph_.inputs[i]] = std::move(inputs[i]);
  return run(values, step, &update);
}

TensorList Executor::run(Values& values, Step step, const Update* update) const {
  require_stack_room();
  const auto value = [&](Var var) -> const Tensor& {
    return values[var].defined() ? values[var] : graph_.variables[var].constant;
  };
  for (std::size_t position = 0; position < graph_.nodes.size(); ++position) {
    const Node& node = graph_.nodes[position];
    Inputs operands;
    for (const Var input : node.inputs) operands.push_back(value(input));
    const bool hands_over = update != nullptr && is_one_of<Scatter, Scan, While, Cond>(node.primitive);
    TensorList results = hands_over ? copies_of(operands) : step(node.primitive, operands);
    for (const Var input : node.inputs)
      if (freed_after_[input] == position) values[input] = Tensor();
    if (hands_over) results = (*update)(node.primitive, std::move(results));
    for (Var i = 0; i < node.output_count; ++i)
      if (freed_after_[node.first_output + i] != position) values[node.first_output + i] = std::move(results[i]);
  }

  TensorList outputs;
  for (const Var output : graph_.outputs) outputs.push_back(value(output));
  return outputs;
}

}  // namespace lamina::detail
