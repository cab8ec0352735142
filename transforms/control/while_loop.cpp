#include "lamina/detail/flat_control.hpp"
#include "lamina/ops/elementwise.hpp"
#include "src/graph/loops.hpp"
#include "transforms/arguments.hpp"
#include "transforms/control/bodies.hpp"
#include "transforms/control/conditions.hpp"
#include "transforms/control/record_body.hpp"
#include "transforms/debugging/print.hpp"
#include "transforms/tangent_recorder.hpp"

namespace lamina::detail {
namespace {

constexpr const char* while_loop_name = "while_loop";

// Up to this bound, reverse mode pays for every step that is allowed, and in return runs the loop only once.
constexpr std::int64_t max_scanned_steps = 64;

// A step of a loop whose examples stop at different times: (any goes on, this one goes on, carries..., invariants...).
GraphPtr batched_step(const While& op, std::int64_t size, const Flags& batched) {
  const GraphPtr one_example = make_graph(
      input_types(*op.body), [&](const TensorList& x) { return select_each(x[0], run_masked(*op.body, x, x[0]), x); });
  const GraphPtr step = batch_graph(*one_example, size, batched, part_of(batched, 0, carries_of(op))).graph;
  return make_graph(chain(TypeList{op.body->type(op.body->inputs[0])}, input_types(*step)), [&](const TensorList& x) {
    const TensorList next = run(*step, part_of(x, 1));
    return chain(TensorList{reduce(Combiner::Max, next[0], {0})}, next);
  });
}

// max_steps steps, each of which does nothing once the loop has stopped.
Scan as_scan(const While& op) {
  const TypeList types = input_types(*op.body);
  const GraphPtr idle = make_graph(types, [&](const TensorList& x) { return part_of(x, 0, carries_of(op)); });
  const GraphPtr step =
      make_graph(types, [&](const TensorList& x) { return bind_all(Cond{op.body, idle}, chain(TensorList{x[0]}, x)); });
  return {step, *op.max_steps, carries_of(op), 0, false};
}

// The loop with a last carry that counts its steps.
While counting(const While& op, const TensorType& count) {
  const auto [carries, invariants] = parts_of(input_types(*op.body), carries_of(op));
  const auto step = [&](const TensorList& x) {
    const auto [before, steps, rest] = parts_of(x, carries_of(op), std::size_t{1});
    return chain(run(*op.body, chain(before, rest)), TensorList{steps[0] + 1});
  };
  return {make_graph(chain(carries, TypeList{count}, invariants), step), op.max_steps};
}

// The loop as one sweep over the steps that it is known to take, without the checks that it has passed.
Sweeps repeated(const While& op, const Split& split, const Flags& linear, const TensorType& count) {
  const auto step = [&](const TensorList& all) {
    const TensorList x = part_of(all, 1);
    const auto [known, residuals] =
        parts_of(run_unchecked(*split.graph, flagged(x, linear, false)), split.known_outputs());
    return chain(TensorList{all[0]},
                 interleave(split.outputs, run(*split.linear, chain(flagged(x, linear), residuals)), known));
  };
  return {{make_graph(chain(TypeList{count}, input_types(*op.body)), step)}, 1 + carries_of(op), op.max_steps};
}

}  // namespace

TensorList flat_while_loop(FunctionRef<Tensor(const TensorList&)> test, ListFunctionRef body, const TensorList& init,
                           const WhileOptions& options) {
  require_usable(while_loop_name, init);
  const ErrorContext context(while_loop_name);
  if (options.max_steps && *options.max_steps < 0)
    fail<ValueError>("max_steps cannot be negative, got {}", *options.max_steps);

  // A state is whether to go on, and then the carry.
  const auto state_of = [&](const TensorList& carry) {
    const TensorList result =
        call_user(while_loop_name, [&](const TensorList& x) { return TensorList{test(x)}; }, carry);
    return chain(TensorList{checked_condition(while_loop_name, "the result of the test", result[0])}, carry);
  };
  const auto step = [&](const TensorList& state) {
    const TensorList carry = call_user(while_loop_name, body, part_of(state, 1));
    require_like(while_loop_name, "new carry", carry, "initial one", types_of(init));
    return state_of(carry);
  };

  // It is a plain loop for as long as the test can be read.
  TensorList state = state_of(init);
  std::optional<std::int64_t> steps_left = options.max_steps;
  const auto is_plain = [&] { return tracing.capturing_layer == nullptr && try_read(state[0]) != nullptr; };
  while (is_plain() && state[0].item<bool>() && steps_left != 0) {
    state = step(state);
    if (steps_left) --*steps_left;
  }
  if (!is_plain()) {
    const Closure closure = record_body(while_loop_name, types_of(state), step);
    state = bind_forwarding(While{closure.graph, steps_left}, chain(state, closure.captures));
  }
  if (options.max_steps)
    check_values(ErrorKind::Value, logical_not(state[0]),
                 text("the test still holds after max_steps = {} steps", *options.max_steps));
  return part_of(state, 1);
}

Duals jvp_rule(const While& op, const Duals& operands) {
  Flags perturbed = perturbed_flags(operands);
  const Derived body = settle_carries(perturbed, carries_of(op), [&](const Flags& flags, const Flags& forced) {
    return jvp_graph(*op.body, flags, forced);
  });
  return as_duals(bind_all(While{body.graph, op.max_steps}, with_tangents(operands, perturbed)), body.outputs);
}

BatchedList batch_rule(const While& op, std::int64_t size, const BatchedList& operands) {
  Flags batched = batched_flags(operands);
  const Derived body = settle_carries(batched, carries_of(op), [&](const Flags& flags, const Flags& forced) {
    return batch_graph(*op.body, size, flags, forced);
  });
  if (!batched[0])
    return as_batched(bind_all(While{body.graph, op.max_steps}, with_examples_first(operands, size, batched)),
                      body.outputs);

  std::fill_n(batched.begin(), carries_of(op), true);
  const TensorList inputs = with_examples_first(operands, size, batched);
  const While all{batched_step(op, size, batched), op.max_steps};
  return as_batched(part_of(bind_all(all, chain(TensorList{reduce(Combiner::Max, inputs[0], {0})}, inputs)), 1),
                    batched);
}

// The known loop only counts its steps, and the linear part is the whole loop again. Its transpose will repeat the
// steps, which it must not do to the user's code: that takes a scan, or else stays a loop that has no transpose.
TensorList split_rule(const While& op, TangentRecorder& recorder, const Inputs& inputs) {
  const bool calls_user = any_primitive(
      *op.body, [](const Primitive& each) { return is_one_of<External, Collective>(each) && !is_print(each); });
  if (op.max_steps && (*op.max_steps <= max_scanned_steps || calls_user))
    return split_rule(as_scan(op), recorder, inputs);
  Flags linear = recorder.which_are_owned(inputs);
  const Split split = settle_carries(linear, carries_of(op), [&](const Flags& flags, const Flags& forced) {
    return split_graph(*op.body, flags, forced);
  });
  if (linear[0]) return recorder.append(op, inputs);

  const TensorType count{{}, int64, inputs[0].device()};
  const auto [carries, invariants] = parts_of(flagged(copies_of(inputs), linear, false), split.known_outputs());
  const TensorList known = bind_all(counting({split.known_part(), op.max_steps}, count),
                                    chain(carries, TensorList{filled(count, 0)}, invariants));
  if (calls_user) return interleave(split.outputs, flagged(recorder.append(op, inputs), split.outputs), known);
  const TensorList whole =
      recorder.append(repeated(op, split, linear, count), chain(TensorList{known.back()}, copies_of(inputs)));
  return interleave(split.outputs, flagged(part_of(whole, 1), split.outputs), known);
}

void transpose_rule(const While& op, std::span<const Cotangent>, const Slots&) {
  if (!op.body->effects.calls_user) fail_nonlinear(known_operand_kinds);
  const ErrorContext context(while_loop_name);
  fail<TransformError>(
      "reverse mode through a batched or recorded loop that calls an external function or a collective needs a bound "
      "on its steps; "
      "pass {{.max_steps = n}}, or use forward mode (jvp, jacfwd) or custom_root");
}

}  // namespace lamina::detail
