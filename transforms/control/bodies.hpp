#pragma once

#include "batching_rules/rules.hpp"
#include "src/dispatch/executor.hpp"
#include "src/dispatch/recorder.hpp"
#include "transforms/control/packing.hpp"
#include "transforms/derivative_rules/rules.hpp"
#include "transforms/transpose.hpp"

// Transforms of whole graphs, from which the rules of the control primitives are built.
namespace lamina::detail {

// Records a function that captures no tracer.
GraphPtr make_graph(const TypeList& inputs, ListFunctionRef f);

// Makes the closures take the same captures, and returns those.
TensorList share_captures(std::initializer_list<Closure*> closures);

// A graph that came from another, and which outputs of that one turned out perturbed, batched or linear, or how they
// are packed. Each function that makes one allows at least for `forced`, which may be a shorter list.
template <class List = Flags>
struct Derived {
  GraphPtr graph;
  List outputs;
};

// Each flagged input and output is followed by its tangent.
Derived<> jvp_graph(const Graph& graph, const Flags& perturbed, const Flags& forced);
inline Flags perturbed_flags(const Duals& duals) { return list_of<Flags>(duals, &Dual::has_tangent); }
TensorList with_tangents(const Duals& duals, const Flags& perturbed);
Duals as_duals(const TensorList& tensors, const Flags& perturbed);

// Each flagged input and output has the examples in front.
Derived<> batch_graph(const Graph& graph, std::int64_t size, const Flags& batched, const Flags& forced);
inline Flags batched_flags(const BatchedList& operands) {
  return list_of<Flags>(operands, [](const Batched& operand) { return operand.axis.has_value(); });
}
TensorList with_examples_first(const BatchedList& operands, std::int64_t size, const Flags& batched);
BatchedList as_batched(const TensorList& tensors, const Flags& batched);

// `graph` maps the known inputs to the known outputs and then the residuals; `linear` maps the linear inputs and the
// residuals to the linear outputs.
struct Split : Derived<> {
  GraphPtr linear;

  std::size_t known_outputs() const { return outputs.size() - count_set(outputs); }
  // `graph` without the residuals.
  GraphPtr known_part() const;
};
Split split_graph(const Graph& graph, const Flags& linear, const Flags& forced);

// `graph` maps the known inputs and the packed cotangents of the outputs to those of the linear inputs.
Derived<Packings> transpose_body(const Graph& graph, const Flags& linear, const Packings& cotangents,
                                 const Packings& forced, Hazard beyond = Hazard::Slopes);
// The cotangents of a loop's results, as its transpose takes them.
Cotangents entering_loop(const Primitive& loop, std::span<const Cotangent> cotangents);
inline Flags linear_flags(const Slots& operands) { return list_of<Flags>(operands, &Slot::is_linear); }
TensorList known_values(const Slots& operands, const Flags& linear);
void add_to_linear(const Slots& operands, const Flags& linear, const Cotangents& cotangents);

// Derives a loop's body until each carry is alike going in and coming out. It updates `operands`.
template <class List, std::invocable<const List&, const List&> Derive>
auto settle_carries(List& operands, std::size_t carries, const Derive& derive) {
  while (true) {
    const List going_in = part_of(operands, 0, carries);
    auto body = derive(operands, going_in);
    if (part_of(body.outputs, 0, carries) == going_in) return body;
    std::copy_n(body.outputs.begin(), carries, operands.begin());
  }
}

// Binds a loop without the carries that it never changes, which no rule then copies or saves at each step.
TensorList bind_forwarding(const Primitive& loop, const TensorList& operands);

// The same for all the bodies of Sweeps together. `derive` takes the body first.
template <class List, std::invocable<const Graph&, const List&, const List&> Derive>
auto settle_sweeps(const std::vector<GraphPtr>& bodies, List& operands, const Derive& derive) {
  std::vector<std::invoke_result_t<Derive, const Graph&, const List&, const List&>> derived;
  while (derived.size() < bodies.size()) {
    const Graph& body = *bodies[derived.size()];
    const List before = operands;
    derived.push_back(settle_carries(operands, body.outputs.size(), [&](const List& so_far, const List& forced) {
      return derive(body, so_far, forced);
    }));
    if (derived.size() > 1 && operands != before) derived.clear();
  }
  return derived;
}

template <class Body>
std::vector<GraphPtr> graphs_of(const std::vector<Body>& derived) {
  return list_of<std::vector<GraphPtr>>(derived, &Body::graph);
}

// Runs a graph for an example that may be inactive: if so, it passes every check, calls no external function and takes
// no step of any while loop.
TensorList run_masked(const Graph& graph, const Inputs& inputs, const Tensor& active);

// These leave out the checks and the prints, for a computation that is being repeated.
TensorList run_unchecked(const Graph& graph, const Inputs& inputs);
TensorList bind_unchecked(const Primitive& primitive, const Inputs& inputs);

// `if_true` where a 0-d condition holds, and otherwise `if_false`.
TensorList select_each(const Tensor& condition, const TensorList& if_true, const TensorList& if_false);

}  // namespace lamina::detail
