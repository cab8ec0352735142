#include <range/v3/view/enumerate.hpp>

#include "lamina/detail/flat_control.hpp"
#include "src/graph/text.hpp"
#include "src/graph/updates.hpp"
#include "transforms/arguments.hpp"
#include "transforms/control/branch_residuals.hpp"
#include "transforms/control/conditions.hpp"
#include "transforms/control/masked_body.hpp"
#include "transforms/control/record_body.hpp"
#include "transforms/tangent_recorder.hpp"
#include "transforms/vmap.hpp"

namespace lamina::detail {
namespace {

// Derives both branches so that their outputs agree. One may have to be derived twice: the smaller, or a chain of
// nested conds would take exponential time.
template <class Derive>
auto derive_branches(const Cond& op, const Derive& derive) {
  const bool true_is_smaller = count_nodes(*op.if_true) <= count_nodes(*op.if_false);
  const Graph& small = true_is_smaller ? *op.if_true : *op.if_false;
  auto smaller = derive(small, {});
  auto larger = derive(true_is_smaller ? *op.if_false : *op.if_true, smaller.outputs);
  if (larger.outputs != smaller.outputs) smaller = derive(small, larger.outputs);
  return true_is_smaller ? std::pair(smaller, larger) : std::pair(larger, smaller);
}

TensorList after(const Tensor& predicate, const TensorList& operands) { return chain(TensorList{predicate}, operands); }

}  // namespace

TensorList flat_cond(const Tensor& predicate, FunctionRef<TensorList(bool)> branch) {
  const ErrorContext context("cond");
  const Tensor condition = checked_condition("cond", "the predicate", predicate);
  const auto call = [&](bool which) {
    return call_user("cond", [&](const TensorList&) { return branch(which); }, TensorList());
  };
  if (const Tensor* value = try_read(condition)) return call(value->item<bool>());

  Closure if_true = record_body("cond", {}, [&](const TensorList&) { return call(true); });
  Closure if_false = record_body("cond", {}, [&](const TensorList&) { return call(false); });
  const TypeList true_types = output_types(*if_true.graph);
  const TypeList false_types = output_types(*if_false.graph);
  for (const auto& [i, one] : ranges::views::enumerate(true_types))
    if (one != false_types[i])
      fail_different_branches(text("result {} is {} in one and {} in the other", i, one, false_types[i]));
  const TensorList captures = share_captures({&if_true, &if_false});
  return bind_all(Cond{if_true.graph, if_false.graph}, after(condition, captures));
}

void fail_different_branches(std::string_view difference) {
  const ErrorContext context("cond");
  fail<TransformError>(
      "with a batched or recorded predicate the branches must give the same types, but {}; make them agree",
      difference);
}

Duals jvp_rule(const Cond& op, const Duals& operands) {
  const Flags perturbed = perturbed_flags(operands);
  const auto [if_true, if_false] = derive_branches(
      op, [&](const Graph& branch, const Flags& forced) { return jvp_graph(branch, part_of(perturbed, 1), forced); });
  return as_duals(bind_all(Cond{if_true.graph, if_false.graph}, with_tangents(operands, perturbed)), if_true.outputs);
}

BatchedList batch_rule(const Cond& op, std::int64_t size, const BatchedList& operands) {
  if (operands[0].axis) {
    return run_batched(
        "vmap", size, operands,
        [&](const TensorList& x) {
          const TensorList if_true = run_masked(*op.if_true, part_of(x, 1), x[0]);
          return select_each(x[0], if_true, run_masked(*op.if_false, part_of(x, 1), logical_not(x[0])));
        },
        BatchOf::Examples, numbering_of_bodies());
  }
  const Flags batched = batched_flags(operands);
  const auto [if_true, if_false] = derive_branches(op, [&](const Graph& branch, const Flags& forced) {
    return batch_graph(branch, size, part_of(batched, 1), forced);
  });
  return as_batched(bind_all(Cond{if_true.graph, if_false.graph}, with_examples_first(operands, size, batched)),
                    if_true.outputs);
}

TensorList mask_rule(const Cond& op, const MaskLayer& layer, const Inputs& inputs) {
  const Packings packings = packings_of(layer, inputs, Masks::Cross);
  const auto [if_true, if_false] = derive_branches(op, [&](const Graph& branch, const Packings& forced) {
    return mask_graph(branch, part_of(packings, 1), forced, Masks::Cross);
  });
  return unpack(layer, bind_all(Cond{if_true.graph, if_false.graph}, pack(layer, inputs, packings)), if_true.outputs);
}

// The known cond gives the residuals of both branches, with zeros for the one not taken.
TensorList split_rule(const Cond& op, TangentRecorder& recorder, const Inputs& inputs) {
  if (recorder.owns(inputs[0])) return recorder.append(op, inputs);
  const TensorList operands = part_of(copies_of(inputs), 1);
  const Flags linear = recorder.which_are_owned(operands);
  const TensorList known = flagged(operands, linear, false);
  const TensorList tangents = flagged(operands, linear);
  const auto splits = derive_branches(
      op, [&](const Graph& branch, const Flags& forced) { return split_graph(branch, linear, forced); });
  const std::size_t kept = splits.first.known_outputs();
  // A linear cond only takes its residuals apart, which is best left inside.
  const auto computes = [](const Primitive& primitive) { return !is_one_of<Reshape, SliceAxis>(primitive); };
  if (kept == 0 && !any_primitive(*splits.first.graph, computes) && !any_primitive(*splits.second.graph, computes))
    return recorder.append(op, inputs);
  const BranchResiduals of_true(splits.first);
  const BranchResiduals of_false(splits.second);

  const auto known_branch = [&](bool which) {
    return make_graph(types_of(known), [&](const TensorList& x) {
      const TensorList results = run(*(which ? splits.first : splits.second).graph, x);
      const TensorList residuals = part_of(results, kept);
      return chain(part_of(results, 0, kept), which ? of_true.results(residuals) : of_true.placeholders(),
                   which ? of_false.placeholders() : of_false.results(residuals));
    });
  };
  const TensorList results = bind_all(Cond{known_branch(true), known_branch(false)}, after(inputs[0], known));
  const TensorList for_true = of_true.operands(part_of(results, kept), known);
  const TensorList for_false = of_false.operands(part_of(results, kept + of_true.result_count()), known);

  const TensorList linear_operands = chain(tangents, for_true, for_false);
  const auto linear_branch = [&](bool which) {
    return make_graph(types_of(linear_operands), [&](const TensorList& x) {
      const auto [own, if_true, if_false] = parts_of(x, tangents.size(), for_true.size());
      return which ? run(*splits.first.linear, chain(own, of_true.residuals(if_true)))
                   : run(*splits.second.linear, chain(own, of_false.residuals(if_false)));
    });
  };
  const TensorList linear_results =
      recorder.append(Cond{linear_branch(true), linear_branch(false)}, after(inputs[0], linear_operands));
  return interleave(splits.first.outputs, linear_results, results);
}

// An operand that only one branch uses gets a mask, so the other branch adds nothing to it, not even 0 times infinity.
// One of which a branch reads few elements is also a result. Its sum so far then goes in, to be added to in place.
void transpose_rule(const Cond& op, std::span<const Cotangent> cts, const Slots& operands) {
  const Tensor& predicate = operands[0].value();
  const Slots arguments = part_of(operands, 1);
  const Flags linear = linear_flags(arguments);
  const Flags is_table = both(either(sparsely_read_inputs(*op.if_true), sparsely_read_inputs(*op.if_false)), linear);
  const Slots tables = flagged(arguments, is_table);
  const Cotangents all = chain(Cotangents(cts.begin(), cts.end()), list_of<Cotangents>(tables, &Slot::take));
  const Packings packings = packings_of(all);
  const auto [if_true, if_false] = derive_branches(op, [&](const Graph& branch, const Packings& forced) {
    if (tables.empty()) return transpose_body(branch, linear, packings, forced);
    Graph with_tables = branch;
    with_tables.outputs.append(flagged(branch.inputs, is_table));
    return transpose_body(with_tables, linear, packings, forced);
  });
  const TypeList types = chain(output_types(*op.if_true), list_of<TypeList>(tables, &Slot::type));
  const TensorList inputs = chain(known_values(arguments, linear), pack(all, packings, types));
  add_to_linear(arguments, linear,
                unpack(bind_all(Cond{if_true.graph, if_false.graph}, after(predicate, inputs)), if_true.outputs));
}

}  // namespace lamina::detail
