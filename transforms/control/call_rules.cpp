// The rules of ClosedCall. Each gives another of its kind: a checkpoint, or a compiled call.
#include "lamina/detail/flat_control.hpp"
#include "src/graph/simplify.hpp"
#include "transforms/arguments.hpp"
#include "transforms/control/call.hpp"
#include "transforms/control/masked_body.hpp"
#include "transforms/control/record_body.hpp"
#include "transforms/tangent_recorder.hpp"

namespace lamina::detail {
namespace {

using Rule = Derivation::Rule;

Primitive call_like(const ClosedCall& op, const GraphPtr& body) {
  return op.is_checkpoint() ? ClosedCall{body} : compiled_call(body);
}

// A Derived, with the call of its graph in place of that.
template <class List>
struct Called {
  Primitive call;
  List outputs;
};

template <std::invocable Derive>
auto derived_call(const ClosedCall& op, const Derivation& key, const Derive& derive) {
  return outcome_of(op, key, [&] {
    const auto body = derive();
    return Called<decltype(body.outputs)>{call_like(op, body.graph), body.outputs};
  });
}

// Whether reverse mode keeps what a primitive in the body gave, or else computes it again. A checkpoint keeps only what
// external functions gave, so that they are not called twice.
//
// Compiled code computes again whatever fuses, which costs less than a trip through memory. That includes a maximum:
// its rule compares it with the operand, which another program may round otherwise.
bool saves(const ClosedCall& call, const Primitive& primitive) {
  if (call.is_checkpoint()) return effects_of(primitive).calls_user;
  return std::visit(
      []<class P>([[maybe_unused]] const P& op) {
        if constexpr (OneOf<P, Reduce, Cumulative, Scatter>) return op.combiner == Combiner::Sum;
        else return !ElementwisePrimitive<P> && signature_v<P>.linearity < Linearity::Linear;
      },
      primitive);
}

// `forward` maps the known operands to the known results and the saved values. `linear` takes the linear operands, the
// known ones that it reads, and the saved values.
struct SplitCall {
  GraphPtr forward;
  Primitive call_of_forward, linear;
  Flags outputs, is_read;
};

SplitCall split_call(const ClosedCall& op, const Flags& linear) {
  const Split split = split_graph(*op.body, linear, {});
  Graph again = *split.graph;  // It gives the residuals, from the known operands and all that may be saved.
  again.outputs = part_of(again.outputs, split.known_outputs());
  again.nodes.clear();
  Vars savable;
  for (const Node& node : split.graph->nodes) {
    if (saves(op, node.primitive)) savable.append(node.results());
    else again.nodes.push_back(node);
  }
  again.inputs.append(savable);

  const TypeList tangent_types = flagged(input_types(*op.body), linear);
  Graph body = *make_graph(chain(tangent_types, input_types(again)), [&](const TensorList& x) {
    const auto [tangents, values] = parts_of(x, tangent_types.size());
    return run(*split.linear, chain(tangents, run_unchecked(again, values)));
  });
  const auto [of_tangents, is_read, is_saved] =
      parts_of(used_inputs(body), tangent_types.size(), split.graph->inputs.size());
  body.inputs = flagged(body.inputs, chain(Flags(of_tangents.size(), true), is_read, is_saved));

  const Vars outputs = chain(part_of(split.graph->outputs, 0, split.known_outputs()), flagged(savable, is_saved));
  const auto forward = std::make_shared<const Graph>(with_outputs(*split.graph, outputs));
  return {forward, call_like(op, forward), call_like(op, std::make_shared<const Graph>(std::move(body))), split.outputs,
          is_read};
}

}  // namespace

Duals jvp_rule(const ClosedCall& op, const Duals& operands) {
  const Flags perturbed = perturbed_flags(operands);
  const auto derived = derived_call(op, {Rule::Jvp, perturbed}, [&] { return jvp_graph(*op.body, perturbed, {}); });
  return as_duals(bind_all(derived->call, with_tangents(operands, perturbed)), derived->outputs);
}

TensorList mask_rule(const ClosedCall& op, const MaskLayer& layer, const Inputs& inputs) {
  const Packings packings = packings_of(layer, inputs, Masks::Cross);
  const auto derived = derived_call(op, {.rule = Rule::Mask, .packings = packings},
                                    [&] { return mask_graph(*op.body, packings, {}, Masks::Cross); });
  return unpack(layer, bind_all(derived->call, pack(layer, inputs, packings)), derived->outputs);
}

BatchedList batch_rule(const ClosedCall& op, std::int64_t size, const BatchedList& operands) {
  const Flags batched = batched_flags(operands);
  const Rule rule = op.body->effects.throws && tracing.numbering != nullptr ? Rule::NumberedBatch : Rule::Batch;
  const auto derived =
      derived_call(op, {rule, batched, size}, [&] { return batch_graph(*op.body, size, batched, {}); });
  return as_batched(bind_all(derived->call, with_examples_first(operands, size, batched)), derived->outputs);
}

// The known part runs now, and that of a checkpoint is no checkpoint. The linear part computes its residuals again,
// without the checks.
TensorList split_rule(const ClosedCall& op, TangentRecorder& recorder, const Inputs& inputs) {
  const Flags linear = recorder.which_are_owned(inputs);
  const auto split = outcome_of(op, {Rule::Split, linear}, [&] { return split_call(op, linear); });
  const TensorList known = flagged(copies_of(inputs), linear, false);
  const TensorList results = op.is_checkpoint() ? run(*split->forward, known) : bind_all(split->call_of_forward, known);
  const TensorList operands = chain(flagged(copies_of(inputs), linear), flagged(known, split->is_read),
                                    part_of(results, split->outputs.size() - count_set(split->outputs)));
  return interleave(split->outputs, recorder.append(split->linear, operands), results);
}

void transpose_rule(const ClosedCall& op, std::span<const Cotangent> cts, const Slots& operands) {
  const Flags linear = linear_flags(operands);
  const Packings packings = packings_of(cts);
  Hazard beyond = Hazard::None;
  for (const Slot& operand : flagged(operands, linear)) beyond = std::max(beyond, operand.hazard());
  // A recording inlines the call, so that it sees the masks, which may be constants that fold.
  if (!op.is_checkpoint() && tracing.capturing_layer != nullptr) {
    const TensorList known = interleave(linear, TensorList(count_set(linear)), known_values(operands, linear));
    return add_to_linear(operands, linear, transpose_graph(*op.body, known, cts, beyond));
  }
  const auto derived =
      derived_call(op, {.rule = Rule::Transpose, .operands = linear, .packings = packings, .beyond = beyond},
                   [&] { return transpose_body(*op.body, linear, packings, {}, beyond); });
  const TensorList inputs = chain(known_values(operands, linear), pack(cts, packings, output_types(*op.body)));
  add_to_linear(operands, linear, unpack(bind_all(derived->call, inputs), derived->outputs));
}

TensorList flat_checkpoint(ListFunctionRef f, const TensorList& arguments) {
  require_usable("checkpoint", arguments);
  const ErrorContext context("checkpoint");
  const auto call = [&](const TensorList& x) { return call_user("checkpoint", f, x); };
  if (ask_pending_derivatives() == 0) return call(arguments);
  const Closure closure = record_body("checkpoint", types_of(arguments), call);
  return bind_all(ClosedCall{closure.graph}, chain(arguments, closure.captures));
}

}  // namespace lamina::detail
