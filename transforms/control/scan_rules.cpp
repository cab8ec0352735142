#include "src/graph/simplify.hpp"
#include "transforms/control/transposed_body.hpp"
#include "transforms/linearize.hpp"

namespace lamina::detail {
namespace {

// The residuals of a split body, sorted by how the linear loop gets them.
struct Residuals {
  enum class Source : std::uint8_t { Stacked, Sequence, Invariant };

  // `known` takes this many carries and sequences, then invariants; its outputs from `first` on are the residuals.
  Residuals(const Graph& known, std::size_t carries, std::size_t sequences, std::size_t first) : hoisted(known) {
    Flags varies(known.variables.size());
    for (std::size_t i = 0; i < carries + sequences; ++i) varies[known.inputs[i]] = true;
    hoisted.nodes.clear();
    for (const Node& node : known.nodes) {
      const bool stays = effects_of(node.primitive).needs_masking ||
                         std::ranges::any_of(node.inputs, [&](Var var) { return varies[var]; });
      std::fill_n(varies.begin() + node.first_output, node.output_count, stays);
      if (!stays) hoisted.nodes.push_back(node);
    }

    Vars invariant;
    const Vars sequence_vars = part_of(known.inputs, carries, carries + sequences);
    for (const Var var : part_of(known.outputs, first)) {
      if (const Var* sequence = std::ranges::find(sequence_vars, var); sequence != sequence_vars.end()) {
        sources.push_back(Source::Sequence);
        sequence_operands.push_back(carries + (sequence - sequence_vars.begin()));
      } else {
        sources.push_back(varies[var] ? Source::Stacked : Source::Invariant);
        (varies[var] ? stacked : invariant).push_back(var);
      }
    }
    hoisted = with_outputs(hoisted, invariant);
  }

  Vars pick(const Vars& residuals, Source source) const {
    Vars picked_ones;
    for (std::size_t i = 0; i < sources.size(); ++i)
      if (sources[i] == source) picked_ones.push_back(residuals[i]);
    return picked_ones;
  }

  std::vector<Source> sources;
  Vars stacked;
  std::vector<std::size_t> sequence_operands;
  Graph hoisted;  // Computes the invariant ones, once, outside the loop.
};

Cotangent accumulated(const Cotangent& total, const Cotangent& term) {
  if (!term.value.defined()) return term;
  return {total.value + term.dense(), term.mask.defined() ? bitwise_or(total.mask, term.mask) : Tensor()};
}

}  // namespace

Duals jvp_rule(const Scan& op, const Duals& operands) {
  Flags perturbed = perturbed_flags(operands);
  const Derived body = settle_carries(perturbed, op.carries, [&](const Flags& flags, const Flags& forced) {
    return jvp_graph(*op.body, flags, forced);
  });
  const Scan both{body.graph, op.length, op.carries + count_set(perturbed, 0, op.carries),
                  op.sequences + count_set(perturbed, op.carries, op.carries + op.sequences), op.reverse};
  return as_duals(bind_all(both, with_tangents(operands, perturbed)), body.outputs);
}

// Sequences and outputs keep the steps in front of the examples.
BatchedList batch_rule(const Scan& op, std::int64_t size, const BatchedList& operands) {
  Flags batched = batched_flags(operands);
  const Derived body = settle_carries(batched, op.carries, [&](const Flags& flags, const Flags& forced) {
    return batch_graph(*op.body, size, flags, forced);
  });
  TensorList inputs = with_examples_first(operands, size, batched);
  for (std::size_t i = op.carries; i < op.carries + op.sequences; ++i)
    if (batched[i]) inputs[i] = batch_at(operands[i], size, 1);
  BatchedList results =
      as_batched(bind_all(Scan{body.graph, op.length, op.carries, op.sequences, op.reverse}, inputs), body.outputs);
  for (std::size_t i = op.carries; i < results.size(); ++i)
    if (results[i].axis) results[i].axis = 1;
  return results;
}

TensorList split_rule(const Scan& op, TangentRecorder& recorder, const Inputs& inputs) {
  using Source = Residuals::Source;
  Flags linear = recorder.which_are_tangents(inputs);
  const Split split = settle_carries(linear, op.carries, [&](const Flags& flags, const Flags& forced) {
    return split_graph(*op.body, flags, forced);
  });
  const std::size_t linear_carries = count_set(linear, 0, op.carries);
  const std::size_t linear_sequences = count_set(linear, op.carries, op.carries + op.sequences);
  const std::size_t kept = split.known_outputs();
  const TensorList known = flagged(copies_of(inputs), linear, false);
  const TensorList tangents = flagged(copies_of(inputs), linear);

  Scan known_scan{nullptr, op.length, op.carries - linear_carries, op.sequences - linear_sequences, op.reverse};
  const Residuals residuals(*split.graph, known_scan.carries, known_scan.sequences, kept);
  known_scan.body = std::make_shared<const Graph>(
      with_outputs(*split.graph, chain(part_of(split.graph->outputs, 0, kept), residuals.stacked)));
  for (const TensorType& stacked : result_type(known_scan, {})) require_valid_shape(stacked.shape);
  const bool does_nothing = known_scan.body->outputs.empty() && !known_scan.body->effects.any();
  const TensorList results = does_nothing ? TensorList() : bind_all(known_scan, known);

  // The linear loop takes its carries and sequences, the residuals that vary, its invariants and the other residuals.
  const std::size_t stepped = linear_carries + linear_sequences;
  TensorList operands = chain(part_of(tangents, 0, stepped), part_of(results, kept));
  for (const std::size_t operand : residuals.sequence_operands) operands.push_back(known[operand]);
  const std::size_t sequences = operands.size() - linear_carries;
  operands = chain(operands, part_of(tangents, stepped), run(residuals.hoisted, known));

  Graph body = *split.linear;
  const Vars residual_inputs = part_of(body.inputs, tangents.size());
  body.inputs = chain(part_of(body.inputs, 0, stepped), residuals.pick(residual_inputs, Source::Stacked),
                      residuals.pick(residual_inputs, Source::Sequence), part_of(body.inputs, stepped, tangents.size()),
                      residuals.pick(residual_inputs, Source::Invariant));
  const Scan linear_scan{std::make_shared<const Graph>(std::move(body)), op.length, linear_carries, sequences,
                         op.reverse};
  return interleave(split.outputs, recorder.append(linear_scan, operands), results);
}

// The loop runs the other way. It carries the carries' cotangents and the running sums of the invariants', and stacks
// those of the sequences.
void transpose_rule(const Scan& op, std::span<const Cotangent> cts, const Slots& operands) {
  Flags linear = linear_flags(operands);
  std::fill_n(linear.begin(), op.carries, true);  // A known one starts from zeros.
  const Forms y_forms = forms_of(cts.subspan(op.carries));
  Forms carry_forms = forms_of(cts.first(op.carries));
  TransposedBody step = transpose_body(*op.body, linear, chain(carry_forms, y_forms), carry_forms);
  while (part_of(step.outputs, 0, op.carries) != carry_forms) {
    carry_forms = part_of(step.outputs, 0, op.carries);
    step = transpose_body(*op.body, linear, chain(carry_forms, y_forms), carry_forms);
  }

  const std::size_t stepped = count_set(linear, 0, op.carries + op.sequences);
  Forms sequence_forms = part_of(step.outputs, op.carries, stepped);
  std::ranges::replace(sequence_forms, Form::Uniform, Form::Masked);  // The steps may differ.
  const Forms sum_forms = part_of(step.outputs, stepped);
  const TypeList sum_types = part_of(flagged(input_types(*op.body), linear), stepped);
  const TypeList result_types = result_type(op, {});
  const TensorList known = known_values(operands, linear);
  const std::size_t known_sequences = op.carries + op.sequences - stepped;

  const TensorList carries =
      chain(pack(cts, carry_forms, result_types), pack(Cotangents(sum_forms.size()), sum_forms, sum_types));
  const TensorList sequences = chain(pack(cts.subspan(op.carries), y_forms, part_of(result_types, op.carries)),
                                     part_of(known, 0, known_sequences));
  const TensorList inputs = chain(carries, sequences, part_of(known, known_sequences));
  TypeList types = types_of(inputs);
  for (std::size_t i = carries.size(); i < carries.size() + sequences.size(); ++i)
    types[i].shape = erased(types[i].shape, 0);

  const std::size_t first_sum = packed_size(carry_forms);
  const std::size_t first_known = carries.size() + packed_size(y_forms);
  const GraphPtr body = make_graph(types, [&](const TensorList& x) {
    const TensorList out = run(
        *step.graph, chain(part_of(x, first_known), part_of(x, 0, first_sum), part_of(x, carries.size(), first_known)));
    const std::size_t first_term = first_sum + packed_size(sequence_forms);
    Cotangents sums = unpack(part_of(x, first_sum), sum_forms);
    const Cotangents terms = unpack(part_of(out, first_term), sum_forms);
    for (std::size_t i = 0; i < sums.size(); ++i) sums[i] = accumulated(sums[i], terms[i]);
    return chain(part_of(out, 0, first_sum), pack(sums, sum_forms, sum_types), part_of(out, first_sum, first_term));
  });

  const TensorList out = bind_all(Scan{body, op.length, carries.size(), sequences.size(), !op.reverse}, inputs);
  add_to_linear(operands, linear,
                chain(unpack(out, carry_forms), unpack(part_of(out, carries.size()), sequence_forms),
                      unpack(part_of(out, first_sum), sum_forms)));
}

}  // namespace lamina::detail
