#include <range/v3/view/concat.hpp>
#include <range/v3/view/zip.hpp>

#include "src/graph/loops.hpp"
#include "src/graph/simplify.hpp"
#include "src/graph/updates.hpp"
#include "transforms/control/bodies.hpp"
#include "transforms/tangent_recorder.hpp"

namespace lamina::detail {
namespace {

// The residuals of a split body, sorted by how the linear loop gets them.
struct Residuals {
  enum class Source : std::uint8_t { Stacked, Sequence, Invariant };

  // The outputs of `known` from `first` on are the residuals.
  Residuals(const Graph& known, const LoopOperands<Vars>& inputs, std::size_t first) : hoisted(known) {
    Flags varies(known.variables.size());
    for (const Var input : ranges::views::concat(inputs.carries, inputs.sequences)) varies[input] = true;
    hoisted.nodes.clear();
    for (const Node& node : known.nodes) {
      const bool stays = effects_of(node.primitive).needs_masking ||
                         std::ranges::any_of(node.inputs, [&](Var var) { return varies[var]; });
      std::fill_n(varies.begin() + node.first_output, node.output_count, stays);
      if (!stays) hoisted.nodes.push_back(node);
    }

    Vars invariant;
    for (const Var var : part_of(known.outputs, first)) {
      if (const Var* sequence = std::ranges::find(inputs.sequences, var); sequence != inputs.sequences.end()) {
        sources.push_back(Source::Sequence);
        sequences.push_back(sequence - inputs.sequences.begin());
      } else {
        sources.push_back(varies[var] ? Source::Stacked : Source::Invariant);
        (varies[var] ? stacked : invariant).push_back(var);
      }
    }
    hoisted = with_outputs(hoisted, invariant);
  }

  Vars pick(const Vars& residuals, Source source) const {
    Vars picked_ones;
    for (const auto& [residual, its_source] : ranges::views::zip(residuals, sources))
      if (its_source == source) picked_ones.push_back(residual);
    return picked_ones;
  }

  std::vector<Source> sources;
  Vars stacked;
  std::vector<std::size_t> sequences;  // Positions among the known ones.
  Graph hoisted;                       // Computes the invariant ones, once, outside the loop.
};

Cotangent accumulated(const Cotangent& total, const Cotangent& term) {
  if (!term.value.defined()) return term;
  return {total.value + term.dense(), term.mask.defined() ? bitwise_or(total.mask, term.mask) : Tensor(), 1, true};
}

// The loop runs the other way. It carries the carries' cotangents and the running sums of the invariants', and stacks
// those of the sequences.
void transpose_loop(const Scan& op, const Cotangents& cts, const Slots& operands) {
  Flags linear = linear_flags(operands);
  std::fill_n(linear.begin(), op.carries, true);  // A known one starts from zeros.
  Packings of_results = packings_of(cts);
  const Derived step = settle_carries(of_results, op.carries, [&](const Packings& so_far, const Packings& forced) {
    return transpose_body(*op.body, linear, so_far, forced);
  });

  const LoopOperands<Flags> is_linear = grouped(op, linear);
  const LoopOperands<Slots> slots = grouped(op, operands);
  const LoopOperands<TypeList> types = flagged(grouped(op, input_types(*op.body)), is_linear);
  LoopOperands<Packings> packings = grouped(with_operands(op, types, nullptr), step.outputs);
  for (Packing& each : packings.sequences) each.is_uniform = !each.has_mask;  // The steps may differ.

  const TensorList of_carries = pack(cts, packings.carries, types.carries);
  const TensorList zeros = pack(Cotangents(packings.invariants.size()), packings.invariants, types.invariants);
  const TensorList of_outputs = part_of(pack(cts, of_results, result_type(op, {})), of_carries.size());
  const LoopOperands<TensorList> inputs{chain(of_carries, zeros),
                                        chain(of_outputs, known_values(slots.sequences, is_linear.sequences)),
                                        known_values(slots.invariants, is_linear.invariants)};

  const GraphPtr body = make_graph(step_types(inputs), [&](const TensorList& x) {
    const auto [carried, so_far, rows, known] = parts_of(x, of_carries.size(), zeros.size(), of_outputs.size());
    const auto [next, stacked, packed_terms] = parts_of(run(*step.graph, chain(known, carried, rows)), carried.size(),
                                                        packed_types(packings.sequences, types.sequences).size());
    Cotangents sums = unpack(so_far, packings.invariants);
    const Cotangents terms = unpack(packed_terms, packings.invariants);
    for (auto&& [sum, term] : ranges::views::zip(sums, terms)) sum = accumulated(sum, term);
    return chain(next, pack(sums, packings.invariants, types.invariants), stacked);
  });

  Scan backward = with_operands(op, inputs, body);
  backward.reverse = !op.reverse;
  const auto [to_carries, to_invariants, to_sequences] =
      parts_of(bind_forwarding(backward, inputs.all()), of_carries.size(), zeros.size());
  add_to_linear(operands, linear,
                chain(unpack(to_carries, packings.carries), unpack(to_sequences, packings.sequences),
                      unpack(to_invariants, packings.invariants)));
}

}  // namespace

Duals jvp_rule(const Scan& op, const Duals& operands) {
  Flags perturbed = perturbed_flags(operands);
  const Derived body = settle_carries(perturbed, op.carries, [&](const Flags& so_far, const Flags& forced) {
    return jvp_graph(*op.body, so_far, forced);
  });
  const LoopOperands<Duals> duals = grouped(op, operands);
  const LoopOperands<Flags> flags = grouped(op, perturbed);
  const LoopOperands<TensorList> both{with_tangents(duals.carries, flags.carries),
                                      with_tangents(duals.sequences, flags.sequences),
                                      with_tangents(duals.invariants, flags.invariants)};
  return as_duals(bind_all(with_operands(op, both, body.graph), both.all()), body.outputs);
}

// Sequences and outputs keep the steps in front of the examples.
BatchedList batch_rule(const Scan& op, std::int64_t size, const BatchedList& operands) {
  Flags batched = batched_flags(operands);
  const Derived body = settle_carries(batched, op.carries, [&](const Flags& flags, const Flags& forced) {
    return batch_graph(*op.body, size, flags, forced);
  });
  LoopOperands<TensorList> inputs = grouped(op, with_examples_first(operands, size, batched));
  const BatchedList sequences = grouped(op, operands).sequences;
  for (auto&& [input, sequence] : ranges::views::zip(inputs.sequences, sequences))
    if (sequence.axis) input = batch_at(sequence, size, 1);
  BatchedList results = as_batched(bind_all(with_operands(op, inputs, body.graph), inputs.all()), body.outputs);
  for (Batched& stacked : std::span(results).subspan(op.carries))
    if (stacked.axis) stacked.axis = 1;
  return results;
}

TensorList split_rule(const Scan& op, TangentRecorder& recorder, const Inputs& inputs) {
  using Source = Residuals::Source;
  Flags linear = recorder.which_are_owned(inputs);
  const Split split = settle_carries(linear, op.carries, [&](const Flags& flags, const Flags& forced) {
    return split_graph(*op.body, flags, forced);
  });
  const std::size_t kept = split.known_outputs();
  const LoopOperands<TensorList> all = grouped(op, copies_of(inputs));
  const LoopOperands<TensorList> known = flagged(all, grouped(op, linear), false);
  const LoopOperands<TensorList> tangents = flagged(all, grouped(op, linear));

  Scan known_scan = with_operands(op, known, nullptr);
  const Residuals residuals(*split.graph, grouped(known_scan, split.graph->inputs), kept);
  known_scan.body = std::make_shared<const Graph>(
      with_outputs(*split.graph, chain(part_of(split.graph->outputs, 0, kept), residuals.stacked)));
  for (const TensorType& stacked : result_type(known_scan, {})) require_valid_shape(stacked.shape);
  const bool does_nothing = known_scan.body->outputs.empty() && !known_scan.body->effects.any();
  const TensorList results = does_nothing ? TensorList() : bind_all(known_scan, known.all());

  // The residuals that vary are more sequences of the linear loop, and the others more invariants.
  LoopOperands<TensorList> operands{tangents.carries, chain(tangents.sequences, part_of(results, kept)),
                                    chain(tangents.invariants, run(residuals.hoisted, known.all()))};
  for (const std::size_t position : residuals.sequences) operands.sequences.push_back(known.sequences[position]);

  Graph body = *split.linear;
  const auto [carries, sequences, invariants, saved] =
      parts_of(body.inputs, tangents.carries.size(), tangents.sequences.size(), tangents.invariants.size());
  body.inputs = chain(carries, sequences, residuals.pick(saved, Source::Stacked),
                      residuals.pick(saved, Source::Sequence), invariants, residuals.pick(saved, Source::Invariant));
  const Scan linear_scan = with_operands(op, operands, std::make_shared<const Graph>(std::move(body)));
  return interleave(split.outputs, recorder.append(linear_scan, operands.all()), results);
}

// An invariant of which a step reads few elements becomes a carry. Its cotangent then enters the loop as the sum so
// far, and each step adds to those elements alone.
void transpose_rule(const Scan& op, std::span<const Cotangent> cts, const Slots& operands) {
  const LoopOperands<Slots> slots = grouped(op, operands);
  const LoopOperands<Vars> inputs = grouped(op, op.body->inputs);
  const Flags is_table = both(grouped(op, sparsely_read_inputs(*op.body)).invariants, linear_flags(slots.invariants));
  const Slots tables = flagged(slots.invariants, is_table);

  Cotangents all(cts.begin(), cts.end());
  for (auto place = std::ssize(slots.carries); const Slot& table : tables)
    all.insert(all.begin() + place++, table.take());
  all = entering_loop(op, all);
  if (tables.empty()) return transpose_loop(op, all, operands);

  Graph body = *op.body;
  const Vars carried = flagged(inputs.invariants, is_table);
  body.inputs = chain(inputs.carries, carried, inputs.sequences, flagged(inputs.invariants, is_table, false));
  body.outputs = chain(part_of(body.outputs, 0, op.carries), carried, part_of(body.outputs, op.carries));
  const LoopOperands<Slots> moved{chain(slots.carries, tables), slots.sequences,
                                  flagged(slots.invariants, is_table, false)};
  transpose_loop(with_operands(op, moved, std::make_shared<const Graph>(std::move(body))), all, moved.all());
}

}  // namespace lamina::detail
