// The rules of Sweeps. Each gives Sweeps again, so a while_loop has derivatives of every order in both
// modes.
#include "src/dispatch/control.hpp"
#include "src/graph/loops.hpp"
#include "src/graph/simplify.hpp"
#include "src/runtime/sweep_blocks.hpp"
#include "transforms/control/bodies.hpp"
#include "transforms/control/offsets.hpp"
#include "transforms/tangent_recorder.hpp"

namespace lamina::detail {
namespace {

// The sweeps over the operands that are not linear. It flags those that become so.
Sweeps known_sweeps(const Sweeps& op, Flags& linear) {
  const auto bodies = list_of<std::vector<GraphPtr>>(settle_sweeps(op.bodies, linear, split_graph), &Split::known_part);
  return {bodies, op.carries - count_set(linear, 0, op.carries), op.max_steps};
}

// The body as a map from all the linear operands to them all. The invariants pass through, so its transpose keeps the
// running sums of their cotangents.
GraphPtr on_linear_operands(const Graph& body, const Flags& linear) {
  const Vars outputs = chain(body.outputs, part_of(body.inputs, body.outputs.size()));
  return std::make_shared<const Graph>(with_outputs(body, flagged(outputs, linear)));
}

// Overwrites the lists in turn, until the values run out.
void distribute(const TensorList& values, const std::vector<TensorList*>& lists) {
  const Tensor* next = values.begin();
  for (TensorList* list : lists)
    for (Tensor& item : *list)
      if (next != values.end()) item = *next++;
}
void distribute(const TensorList& values, LoopOperands<TensorList>& groups) {
  distribute(values, {&groups.carries, &groups.sequences, &groups.invariants});
}

// The operands of transposed sweeps.
struct AdjointOperands {
  LoopOperands<TensorList> known;
  LoopOperands<TensorList> cotangents;  // Packed, and grouped as the operands that they belong to.
  std::vector<TensorList> saved{};      // For each of the original sweeps, what its transpose needs.

  TensorList carries() const { return chain(known.carries, cotangents.carries, cotangents.invariants); }
  TensorList results() const {
    TensorList list = chain(carries(), known.sequences, cotangents.sequences);
    for (const TensorList& rows : saved) list.append(rows);
    return list;
  }
  TensorList all() const { return chain(results(), known.invariants); }

  // With other tensors in the place of all(), or of results().
  AdjointOperands with(const TensorList& tensors) const {
    AdjointOperands other = *this;
    std::vector lists{&other.known.carries, &other.cotangents.carries, &other.cotangents.invariants,
                      &other.known.sequences, &other.cotangents.sequences};
    for (TensorList& rows : other.saved) lists.push_back(&rows);
    lists.push_back(&other.known.invariants);
    distribute(tensors, lists);
    return other;
  }
};

// A transposed step, parted into what runs beside the known step and what runs on the way back.
struct SavingStep {
  Flags is_lost;  // For each known input, whether its own sweep or a later one overwrites it.
  Graph save;     // It maps the known inputs to what is saved.
  Graph finish;   // It takes what was saved, the known inputs that are not lost, and the cotangents.
};

// It saves the lost inputs, and computes its residuals again, unless the residuals take little more room. A
// comparison takes a byte, and spares what only it needs, such as a solver's estimate of its error.
SavingStep saving_step(const Graph& step, const Flags& is_lost) {
  const auto [known, cotangents] = parts_of(step.inputs, is_lost.size());
  // Each variable is of the latest stage among its operands.
  enum class Stage : std::uint8_t { Kept, Lost, Linear };
  std::vector<Stage> stages(step.variables.size());
  for (const Var input : flagged(known, is_lost)) stages[input] = Stage::Lost;
  for (const Var input : cotangents) stages[input] = Stage::Linear;

  SavingStep parts{is_lost, step, step};
  parts.save.nodes.clear();
  parts.finish.nodes.clear();
  Flags is_residual(step.variables.size());
  for (const Node& node : step.nodes) {
    Stage stage = effects_of(node.primitive).any() ? Stage::Linear : Stage::Kept;
    for (const Var input : node.inputs) stage = std::max(stage, stages[input]);
    std::fill_n(stages.begin() + node.first_output, node.output_count, stage);
    if (stage != Stage::Linear) parts.save.nodes.push_back(node);
    if (stage == Stage::Lost) continue;
    parts.finish.nodes.push_back(node);
    for (const Var input : node.inputs) is_residual[input] = stages[input] == Stage::Lost;
  }
  for (const Var output : step.outputs) is_residual[output] = stages[output] == Stage::Lost;

  Vars saved;
  for (Var var = 0; var < is_residual.size(); ++var)
    if (is_residual[var]) saved.push_back(var);
  if (const Vars inputs = flagged(known, both(is_lost, part_of(used_inputs(step), 0, known.size())));
      bytes_of(step.types(saved)) > 2 * bytes_of(step.types(inputs))) {
    saved = inputs;
    parts.finish.nodes.clear();
    double room = bytes_of(step.types(inputs)) / 4;
    for (const Node& node : step.nodes) {
      const bool is_test = is_one_of<Compare>(node.primitive) && stages[node.first_output] == Stage::Lost;
      if (is_test) room -= bytes_of(step.types(node.results()));
      if (is_test && room >= 0) saved.push_back(node.first_output);
      else parts.finish.nodes.push_back(node);
    }
  }
  parts.save.inputs = known;
  parts.finish.inputs = chain(saved, flagged(known, is_lost, false), cotangents);
  return {is_lost, with_outputs(parts.save, saved), with_outputs(parts.finish, step.outputs)};
}

std::vector<SavingStep> saving_steps(const Sweeps& known, const std::vector<GraphPtr>& transposed) {
  std::vector<SavingStep> steps(transposed.size());
  Flags is_lost(known.bodies[0]->inputs.size());
  for (std::size_t sweep = steps.size(); sweep-- > 0;) {
    is_lost = either(is_lost, changed_by(*known.bodies[sweep]));
    steps[sweep] = saving_step(*transposed[sweep], is_lost);
  }
  return steps;
}

// It flags the operands that come to have examples.
Sweeps batched_sweeps(const Sweeps& op, std::int64_t size, Flags& batched) {
  const auto derive = [&](const Graph& body, const Flags& flags, const Flags& forced) {
    return batch_graph(body, size, flags, forced);
  };
  return {graphs_of(settle_sweeps(op.bodies, batched, derive)), op.carries, op.max_steps};
}

}  // namespace

Duals jvp_rule(const Sweeps& op, const Duals& operands) {
  Flags perturbed = perturbed_flags(operands);
  const auto bodies = settle_sweeps(op.bodies, perturbed, jvp_graph);
  const Sweeps both{graphs_of(bodies), op.carries + count_set(perturbed, 0, op.carries), op.max_steps};
  return as_duals(bind_all(both, with_tangents(operands, perturbed)), bodies[0].outputs);
}

BatchedList ragged_batch_rule(const Sweeps& example, std::int64_t size, const BatchedList& operands) {
  const Tensor most = reduce(Combiner::Max, operands[0].value, {0});
  const BatchedList all = chain(BatchedList{{most}, {filled_like(most, 0)}}, operands);
  Flags batched = batched_flags(all);
  Sweeps ragged = batched_sweeps(example, size, batched);
  ragged.example_bodies = example.bodies;
  return part_of(as_batched(bind_all(ragged, with_examples_first(all, size, batched)), batched), Sweeps::example_steps);
}

BatchedList batch_rule(const Sweeps& op, std::int64_t size, const BatchedList& operands) {
  if (operands[0].axis) return ragged_batch_rule(padded(op), size, operands);
  Flags batched = batched_flags(operands);
  const Sweeps all = batched_sweeps(op, size, batched);
  return as_batched(bind_all(all, with_examples_first(operands, size, batched)), batched);
}

// No residual can leave the primitive, so the linear part is all of it again.
TensorList split_rule(const Sweeps& op, TangentRecorder& recorder, const Inputs& inputs) {
  Flags linear = recorder.which_are_owned(inputs);
  const Sweeps known = known_sweeps(op, linear);
  const TensorList values = bind_all(known, flagged(copies_of(inputs), linear, false));
  linear.resize(carries_of(op));
  return interleave(linear, flagged(recorder.append(op, inputs), linear), values);
}

// The known sweeps run again, and save what each step needs. Their transposes follow in the opposite order.
void transpose_rule(const Sweeps& op, std::span<const Cotangent> cts, const Slots& operands) {
  Flags linear = linear_flags(operands);
  const Sweeps known = known_sweeps(op, linear);
  for (const Slot& start : flagged(operands, linear))
    if (!start.is_linear()) require_no_offset(start.value());

  Cotangents seeds = entering_loop(op, cts);
  seeds.resize(operands.size());
  seeds = flagged(seeds, linear);
  Packings packings = packings_of(seeds);
  const auto maps = list_of<std::vector<GraphPtr>>(
      op.bodies, [&](const GraphPtr& body) { return on_linear_operands(*body, linear); });
  const std::vector<GraphPtr> transposed =
      graphs_of(settle_sweeps(maps, packings, [&](const Graph& map, const Packings& so_far, const Packings& forced) {
        return transpose_body(map, linear, so_far, forced);
      }));

  const TypeList types = flagged(input_types(*op.bodies[0]), linear);
  const auto packed_before = [&](std::size_t operand) {
    return packed_types(part_of(packings, 0, count_set(linear, 0, operand)), types).size();
  };
  const std::size_t carried = packed_before(op.carries);
  const auto [of_carries, of_sequences, of_invariants] =
      parts_of(pack(seeds, packings, types), carried, packed_before(carries_of(op)) - carried);
  AdjointOperands start{grouped(known, known_values(operands, linear)), {of_carries, of_sequences, of_invariants}};
  const std::vector<SavingStep> steps = saving_steps(known, transposed);
  for (const SavingStep& step : steps) start.saved.push_back(zero_tensors(output_types(step.save)));

  Sweeps adjoint{{}, start.carries().size(), op.max_steps};
  for (std::size_t sweep = 0; sweep < steps.size(); ++sweep) {
    adjoint.bodies.push_back(make_graph(types_of(start.all()), [&](const TensorList& x) {
      AdjointOperands state = start.with(x);
      state.saved[sweep] = run(steps[sweep].save, state.known.all());
      distribute(run(*known.bodies[sweep], state.known.all()), state.known);
      return state.results();
    }));
  }
  for (std::size_t sweep = steps.size(); sweep-- > 0;) {
    adjoint.bodies.push_back(make_graph(types_of(start.all()), [&](const TensorList& x) {
      AdjointOperands state = start.with(x);
      const TensorList kept = flagged(state.known.all(), steps[sweep].is_lost, false);
      distribute(run(steps[sweep].finish, chain(state.saved[sweep], kept, state.cotangents.all())), state.cotangents);
      return state.results();
    }));
  }
  add_to_linear(operands, linear, unpack(start.with(bind_all(adjoint, start.all())).cotangents.all(), packings));
}

}  // namespace lamina::detail
