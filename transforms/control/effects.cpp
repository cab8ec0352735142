// Switching off the effects of a graph: for inactive examples, or for a recomputation.
#include "src/primitives/user_functions.hpp"
#include "transforms/control/bodies.hpp"

namespace lamina::detail {
namespace {

// The custom function with `active` as a last argument.
CustomCall masked_custom_call(const std::shared_ptr<const CustomFunction>& function) {
  const auto value = [function](const TensorList& inputs) {
    return run_masked(*function->recorded_value, part_of(inputs, 0, inputs.size() - 1), inputs.back());
  };
  const auto jvp = [function](const TensorList& duals) {
    const std::size_t count = duals.size() / 2;
    const TensorList own = chain(part_of(duals, 0, count - 1), part_of(duals, count, duals.size() - 1));
    const Closure rule = record(function->transform, {}, [&](const TensorList&) { return function->jvp(own); });
    return run_masked(*rule.graph, rule.captures, duals[count - 1]);
  };
  return {
      std::make_shared<const CustomFunction>(CustomFunction{function->transform, value, jvp, function->captures + 1})};
}

TensorList bind_masked(const Primitive& primitive, const Inputs& inputs, const Tensor& active) {
  // The other ranks wait for a collective, even in an example that is not active.
  if (!effects_of(primitive).needs_masking || is_one_of<Collective>(primitive)) return bind_all(primitive, inputs);
  TensorList operands = copies_of(inputs);
  if (std::holds_alternative<Check>(primitive)) {
    operands[0] = bitwise_or(operands[0], logical_not(active));
    return bind_all(primitive, operands);
  }
  if (is_one_of<External, While, Root>(primitive)) {
    operands[0] = bitwise_and(operands[0], active);
    return bind_all(primitive, operands);
  }

  operands.push_back(active);
  if (const auto* call = std::get_if<CustomCall>(&primitive))
    return bind_all(masked_custom_call(call->function), operands);
  const auto with_active_last = [&](const Graph& body) {
    return make_graph(chain(input_types(body), TypeList{type_of(active)}),
                      [&](const TensorList& x) { return run_masked(body, part_of(x, 0, x.size() - 1), x.back()); });
  };
  return bind_all(map_graphs(primitive, with_active_last), operands);
}

}  // namespace

TensorList run_masked(const Graph& graph, const Inputs& inputs, const Tensor& active) {
  return Executor(graph)(inputs, [&](const Primitive& primitive, const Inputs& operands) {
    return bind_masked(primitive, operands, active);
  });
}

TensorList run_unchecked(const Graph& graph, const Inputs& inputs) {
  return Executor(graph)(inputs, [](const Primitive& each, const Inputs& x) { return bind_unchecked(each, x); });
}

TensorList bind_unchecked(const Primitive& primitive, const Inputs& inputs) {
  if (!effects_of(primitive).throws) return bind_all(primitive, inputs);
  if (std::holds_alternative<Check>(primitive)) return {};
  const auto without_checks = [](const Graph& body) {
    return make_graph(input_types(body), [&](const TensorList& x) { return run_unchecked(body, x); });
  };
  return bind_all(map_graphs(primitive, without_checks), inputs);
}

}  // namespace lamina::detail
