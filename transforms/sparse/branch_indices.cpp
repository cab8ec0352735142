#include "transforms/sparse/branch_indices.hpp"

#include "src/core/dtypes.hpp"
#include "src/graph/hoisting.hpp"
#include "transforms/control/bodies.hpp"

namespace lamina::detail::sparse {
namespace {

// The checks stay in the branch, since they hold only there.
TensorList bind_with_indices_first(const Cond& op, const Inputs& inputs) {
  const TensorList operands = part_of(copies_of(inputs), 1);
  const auto is_floating_operand = list_of<Flags>(operands, [](const Tensor& x) { return is_floating(x.dtype()); });
  const auto branch = [&](const Graph& body) {
    const Hoisted hoisted = hoist_shared(body, is_floating_operand);
    const bool can_hoist = hoisted.once->depth == 0 && !hoisted.once->effects.calls_user;
    const TensorList indices = can_hoist ? run_unchecked(*hoisted.once, operands) : TensorList();
    return record("cond", {}, [&](const TensorList&) {
      if (!can_hoist) return run(body, operands);
      run(*hoisted.once, operands);
      return run(*hoisted.each, chain(indices, operands));
    });
  };
  Closure if_true = branch(*op.if_true);
  Closure if_false = branch(*op.if_false);
  const TensorList captures = share_captures({&if_true, &if_false});
  return bind_all(Cond{if_true.graph, if_false.graph}, chain(TensorList{inputs[0]}, captures));
}

}  // namespace

GraphPtr with_indices_before_branches(const Graph& graph) {
  if (!any_primitive(graph, &is_one_of<Cond>)) return std::make_shared<const Graph>(graph);
  return make_graph(input_types(graph), [&](const TensorList& arguments) {
    return Executor(graph)(arguments, [](const Primitive& primitive, const Inputs& inputs) {
      const Primitive mapped = map_graphs(primitive, &with_indices_before_branches);
      const auto* cond = std::get_if<Cond>(&mapped);
      return cond != nullptr ? bind_with_indices_first(*cond, inputs) : bind_all(mapped, inputs);
    });
  });
}

}  // namespace lamina::detail::sparse
