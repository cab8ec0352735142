#pragma once

#include "batching_rules/rules.hpp"
#include "src/core/lists.hpp"
#include "src/dispatch/bind.hpp"
#include "src/dispatch/executor.hpp"
#include "src/dispatch/recorder.hpp"
#include "transforms/derivative_rules/rules.hpp"

// Transforms of whole graphs, from which the rules of the control primitives are built.
namespace lamina::detail {

inline TypeList input_types(const Graph& graph) { return graph.types(graph.inputs); }

// Records a function that captures no tracer.
GraphPtr make_graph(const TypeList& inputs, ListFunctionRef f);

// Makes the closures take the same captures, and returns those.
TensorList share_captures(std::initializer_list<Closure*> closures);

// A graph that came from another, and which outputs of that one turned out perturbed, batched or linear. Each function
// below that makes one flags at least the outputs in `forced`, which may be a shorter list.
struct Derived {
  GraphPtr graph;
  Flags outputs;
};

// Each flagged input and output is followed by its tangent.
Derived jvp_graph(const Graph& graph, const Flags& perturbed, const Flags& forced);
Flags perturbed_flags(const Duals& duals);
TensorList with_tangents(const Duals& duals, const Flags& perturbed);
Duals as_duals(const TensorList& tensors, const Flags& perturbed);

// Each flagged input and output has the examples in front.
Derived batch_graph(const Graph& graph, std::int64_t size, const Flags& batched, const Flags& forced);
Flags batched_flags(const BatchedList& operands);
TensorList with_examples_first(const BatchedList& operands, std::int64_t size, const Flags& batched);
BatchedList as_batched(const TensorList& tensors, const Flags& batched);

// `graph` maps the known inputs to the known outputs and then the residuals; `linear` maps the linear inputs and the
// residuals to the linear outputs.
struct Split : Derived {
  GraphPtr linear;

  std::size_t known_outputs() const { return outputs.size() - count_set(outputs); }
};
Split split_graph(const Graph& graph, const Flags& linear, const Flags& forced);

// Derives a loop's body until each carry is flagged both going in and coming out, or neither. It updates `operands`.
template <std::invocable<const Flags&, const Flags&> Derive>
auto settle_carries(Flags& operands, std::size_t carries, const Derive& derive) {
  while (true) {
    const Flags going_in = part_of(operands, 0, carries);
    auto body = derive(operands, going_in);
    if (part_of(body.outputs, 0, carries) == going_in) return body;
    std::copy_n(body.outputs.begin(), carries, operands.begin());
  }
}

// Runs a graph for an example that may be inactive: if so, it passes every check, calls no external function and takes
// no step of any while loop.
TensorList run_masked(const Graph& graph, const Inputs& inputs, const Tensor& active);

// Binds a primitive less the checks in it, for a computation that is being repeated.
TensorList bind_unchecked(const Primitive& primitive, const Inputs& inputs);

// `if_true` where a 0-d condition holds, and otherwise `if_false`.
TensorList select_each(const Tensor& condition, const TensorList& if_true, const TensorList& if_false);

}  // namespace lamina::detail
