#include "lamina/detail/flat_control.hpp"
#include "src/graph/simplify.hpp"
#include "transforms/arguments.hpp"
#include "transforms/control/transposed_body.hpp"
#include "transforms/linearize.hpp"

namespace lamina::detail {

TensorList flat_checkpoint(ListFunctionRef f, const TensorList& arguments) {
  require_usable("checkpoint", arguments);
  const ErrorContext context("checkpoint");
  const auto call = [&](const TensorList& x) { return call_user("checkpoint", f, x); };
  if (ask_pending_derivatives() == 0) return call(arguments);
  const Closure closure = record("checkpoint", types_of(arguments), call);
  return bind_all(Checkpoint{closure.graph}, chain(arguments, closure.captures));
}

Duals jvp_rule(const Checkpoint& op, const Duals& operands) {
  const Flags perturbed = perturbed_flags(operands);
  const Derived body = jvp_graph(*op.body, perturbed, {});
  return as_duals(bind_all(Checkpoint{body.graph}, with_tangents(operands, perturbed)), body.outputs);
}

BatchedList batch_rule(const Checkpoint& op, std::int64_t size, const BatchedList& operands) {
  const Flags batched = batched_flags(operands);
  const Derived body = batch_graph(*op.body, size, batched, {});
  return as_batched(bind_all(Checkpoint{body.graph}, with_examples_first(operands, size, batched)), body.outputs);
}

// The known part runs now and keeps no residuals; the linear part computes them again, without the checks. What
// external functions gave is kept, so that they are not called twice.
TensorList split_rule(const Checkpoint& op, TangentRecorder& recorder, const Inputs& inputs) {
  const Flags linear = recorder.which_are_tangents(inputs);
  const Split split = split_graph(*op.body, linear, {});
  const TensorList known = flagged(copies_of(inputs), linear, false);
  const TensorList tangents = flagged(copies_of(inputs), linear);

  TensorList saved;
  std::vector<std::size_t> saved_ends{0};
  const Graph forward = with_outputs(*split.graph, part_of(split.graph->outputs, 0, split.known_outputs()));
  const TensorList results = Executor(forward)(known, [&](const Primitive& primitive, const Inputs& operands) {
    TensorList values = bind_all(primitive, operands);
    if (effects_of(primitive).calls_user) saved.append(values), saved_ends.push_back(saved.size());
    return values;
  });

  const TensorList operands = chain(saved, tangents, known);
  const GraphPtr again = make_graph(types_of(operands), [&](const TensorList& x) {
    const std::size_t first_known = saved.size() + tangents.size();
    std::size_t calls = 0;
    const TensorList values =
        Executor(*split.graph)(part_of(x, first_known), [&](const Primitive& primitive, const Inputs& its_operands) {
          if (!effects_of(primitive).calls_user) return bind_unchecked(primitive, its_operands);
          ++calls;
          return part_of(x, saved_ends[calls - 1], saved_ends[calls]);
        });
    return run(*split.linear, chain(part_of(x, saved.size(), first_known), part_of(values, split.known_outputs())));
  });
  return interleave(split.outputs, recorder.append(Checkpoint{again}, operands), results);
}

void transpose_rule(const Checkpoint& op, std::span<const Cotangent> cts, const Slots& operands) {
  const Flags linear = linear_flags(operands);
  const Forms forms = forms_of(cts);
  const TransposedBody body = transpose_body(*op.body, linear, forms, {});
  const TensorList inputs = chain(known_values(operands, linear), pack(cts, forms, output_types(*op.body)));
  add_to_linear(operands, linear, unpack(bind_all(Checkpoint{body.graph}, inputs), body.outputs));
}

}  // namespace lamina::detail
