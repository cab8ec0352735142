// A linear map with its own transpose, and custom_vjp.
#include <range/v3/view/zip.hpp>

#include "lamina/detail/flat_control.hpp"
#include "src/dispatch/control.hpp"
#include "transforms/arguments.hpp"
#include "transforms/control/bodies.hpp"
#include "transforms/control/custom_call.hpp"
#include "transforms/control/linearity.hpp"
#include "transforms/jvp.hpp"

namespace lamina::detail {
namespace {

std::size_t linear_count(const LinearCall& op) { return op.backward->outputs.size(); }

GraphPtr transpose_of(const Closure& backward) {
  const Graph& graph = *backward.graph;
  const TypeList types = part_of(input_types(graph), 0, graph.inputs.size() - backward.captures.size());
  return make_graph(chain(output_types(graph), types_of(backward.captures)), [&](const TensorList& x) {
    const auto [seeds, captures] = parts_of(x, graph.outputs.size());
    const auto given = list_of<Cotangents>(seeds, [](const Tensor& seed) { return Cotangent{seed}; });
    const Cotangents cotangents = transpose_graph(graph, chain(TensorList(types.size()), captures), given);
    return pack(cotangents, Packings(types.size(), {.has_value = true}), types);
  });
}

}  // namespace

TensorList flat_custom_vjp(ListFunctionRef value, ListFunctionRef forward, ListFunctionRef backward,
                           const TensorList& arguments) {
  constexpr const char* name = "custom_vjp";
  const auto rule = [&](const TensorList& primals, const TensorList& tangents) {
    const TensorList values = call_user(name, forward, primals);
    const auto perturbed =
        list_of<Flags>(tangents, [](const Tensor& t) { return t.defined() && is_floating(t.dtype()); });
    Flags floating;
    TensorList zeros;
    for (const Tensor& each : values) {
      floating.push_back(is_floating(each.dtype()));
      if (!floating.back()) zeros.push_back(filled_like(each, 0));
    }

    // It is recorded now, while what it captures is alive.
    const Closure recorded = record(name, types_of(flagged(values, floating)), [&](const TensorList& cotangents) {
      const UserCall call(name);
      TensorList results = backward(interleave(floating, cotangents, zeros));
      const ErrorContext context(name);
      if (results.size() != primals.size())
        fail<ValueError>(
            "backward gave {} tensors for the {} in the arguments; it must give a tuple with one entry for each "
            "argument",
            results.size(), primals.size());
      for (auto&& [result, x] : ranges::views::zip(results, primals))
        if (!result.defined() || !is_floating(x.dtype())) result = filled_like(x, 0);
      require_like(name, "result of backward", results, "argument", types_of(primals));
      return flagged(results, perturbed);
    });
    const TensorList linear =
        bind_all(LinearCall{is_linear(recorded) ? transpose_of(recorded) : nullptr, recorded.graph},
                 chain(flagged(tangents, perturbed), recorded.captures));
    return chain(values, interleave(floating, linear, zeros));
  };
  return bind_custom(name, value, rule, arguments);
}

// With an inverse A, y = A⁻¹ b gives dy = A⁻¹ (db - dA y).
Duals jvp_rule(const LinearCall& op, const Duals& operands) {
  const Graph& forward = forward_graph(op);
  const std::size_t count = linear_count(op);
  const bool is_map_perturbed = count_set(perturbed_flags(operands), count, operands.size()) > 0;
  if (is_map_perturbed && !op.inverse)
    return run_forward("custom_vjp", operands, [&](const TensorList& x) { return run(forward, x); });

  TensorList primals = copies_of(primals_of(operands));
  const TensorList values = bind_all(op, primals);
  Duals changes(count);
  if (is_map_perturbed)
    changes = run_forward("custom_root", chain(duals_of(values), part_of(operands, count)),
                          [&](const TensorList& x) { return run(*op.inverse, x); });
  for (auto&& [input, operand, change] : ranges::views::zip(primals, operands, changes))
    input = (operand.tangent - change.tangent).or_zeros(type_of(input));
  return duals_of(values, bind_all(op, primals));
}

BatchedList batch_rule(const LinearCall& op, std::int64_t size, const BatchedList& operands) {
  const Flags known = part_of(batched_flags(operands), linear_count(op));
  const auto mapped = [&](const Graph& graph) {
    const Flags batched = chain(Flags(graph.inputs.size() - known.size(), true), known);
    return batch_graph(graph, size, batched, Flags(graph.outputs.size(), true)).graph;
  };
  Primitive all = map_graphs(op, mapped);
  ++std::get<LinearCall>(all).batch_rank;
  const TensorList results =
      bind_all(all, with_examples_first(operands, size, chain(Flags(linear_count(op), true), known)));
  return as_batched(results, Flags(results.size(), true));
}

void transpose_rule(const LinearCall& op, std::span<const Cotangent> cts, const Slots& operands) {
  TensorList inputs;
  Tensor live;  // For each batch entry, unless some cotangent has no mask.
  bool all_masked = true;
  const TypeList types = input_types(*op.backward);
  for (const auto& [ct, type] : ranges::views::zip(cts, types)) {
    inputs.push_back(ct.value.defined() ? ct.dense() : filled(type, 0));
    all_masked = all_masked && (!ct.value.defined() || ct.mask.defined());
    if (!ct.mask.defined()) continue;
    const Tensor entries = reduce(Combiner::Max, ct.mask, axis_range(op.batch_rank, ct.mask.ndim()));
    live = live.defined() ? bitwise_or(live, entries) : entries;
  }
  for (const Slot& known : part_of(operands, linear_count(op))) inputs.push_back(known.value());

  const LinearCall transposed{op.backward, op.forward, op.batch_rank, op.inverse_backward, op.inverse};
  const TensorList results = op.forward ? bind_all(transposed, inputs) : run(*op.backward, inputs);
  for (const auto& [operand, result] : ranges::views::zip(operands, results))
    operand.add(
        {result, all_masked ? unreduce(live, result.shape(), axis_range(op.batch_rank, result.ndim())) : Tensor()});
}

}  // namespace lamina::detail
