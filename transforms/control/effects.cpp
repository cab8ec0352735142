// Changing the effects of a graph: for inactive examples, for a chunk of examples, or for a recomputation.
#include "src/primitives/user_functions.hpp"
#include "transforms/control/bodies.hpp"
#include "transforms/control/call.hpp"
#include "transforms/debugging/print.hpp"
#include "transforms/numbering.hpp"

namespace lamina::detail {
namespace {

// Runs a graph with one more operand, which its effects take into account.
using RunWith = std::function<TensorList(const Graph&, const Inputs&, const Tensor&)>;

// A primitive with bodies, which takes that operand last.
Primitive with_last_operand(const Primitive& primitive, const TensorType& last, const RunWith& run_with) {
  const auto* call = std::get_if<CustomCall>(&primitive);
  if (call == nullptr) {
    return map_graphs(primitive, [&](const Graph& body) {
      return make_graph(chain(input_types(body), TypeList{last}),
                        [&](const TensorList& x) { return run_with(body, part_of(x, 0, x.size() - 1), x.back()); });
    });
  }
  const auto value = [function = call->function, run_with](const TensorList& inputs) {
    return run_with(*function->recorded_value, part_of(inputs, 0, inputs.size() - 1), inputs.back());
  };
  const auto jvp = [function = call->function, run_with](const TensorList& duals) {
    const std::size_t count = duals.size() / 2;
    const TensorList own = chain(part_of(duals, 0, count - 1), part_of(duals, count, duals.size() - 1));
    const Closure rule = record(function->transform, {}, [&](const TensorList&) { return function->jvp(own); });
    return run_with(*rule.graph, rule.captures, duals[count - 1]);
  };
  return CustomCall{std::make_shared<const CustomFunction>(
      CustomFunction{call->function->transform, value, jvp, call->function->captures + 1})};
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

  if (const auto* probe = std::get_if<Probe>(&primitive)) {
    if (probe->is_on_result) operands[0] = where(active, operands[0], 0);
    return bind_all(primitive, operands);
  }
  operands.push_back(active);
  return bind_all(with_last_operand(primitive, type_of(active), run_masked), operands);
}

TensorList check_in_chunk(Check check, TensorList operands, const Numbering& chunk, Executor::Step step) {
  const bool has_digits = !check.chunk_radices.empty();
  check.chunk_radices.resize(check.example_axes.size(), 1);
  const Tensor digits = move_to(chunk.first.value(), operands[0].device()) * numel_of(check.chunk_radices);
  check.chunk_radices.push_back(chunk.count);
  if (has_digits) operands.back() = operands.back() + digits;
  else operands.push_back(expand_to(digits, operands[0].shape()));
  return step(check, operands);
}

}  // namespace

TensorList run_masked(const Graph& graph, const Inputs& inputs, const Tensor& active) {
  return Executor(graph)(inputs, [&](const Primitive& primitive, const Inputs& operands) {
    return bind_masked(primitive, operands, active);
  });
}

TensorList bind_in_chunk(const Primitive& primitive, const Inputs& inputs, const Numbering& chunk,
                         Executor::Step step) {
  if (!effects_of(primitive).throws || is_one_of<Probe>(primitive)) return step(primitive, inputs);
  if (const auto* check = std::get_if<Check>(&primitive)) return check_in_chunk(*check, copies_of(inputs), chunk, step);
  const RunWith run_in_chunk = [count = chunk.count](const Graph& graph, const Inputs& x, const Tensor& first) {
    return Executor(graph)(x, [&](const Primitive& each, const Inputs& operands) {
      return bind_in_chunk(each, operands, {first, count}, bind_step);
    });
  };
  const TensorList operands =
      chain(copies_of(inputs), TensorList{move_to(chunk.first.value(), inputs.empty() ? cpu : inputs[0].device())});
  const TensorType& last = type_of(operands.back());
  const auto* call = std::get_if<ClosedCall>(&primitive);
  if (call == nullptr || call->is_checkpoint()) return step(with_last_operand(primitive, last, run_in_chunk), operands);
  const auto derived = outcome_of(*call, {Derivation::Rule::Chunk, {}, chunk.count}, [&] {
    return Primitive(
        compiled_call(std::get<ClosedCall>(with_last_operand(ClosedCall{call->body}, last, run_in_chunk)).body));
  });
  return step(*derived, operands);
}

TensorList run_unchecked(const Graph& graph, const Inputs& inputs) {
  return Executor(graph)(inputs, [](const Primitive& each, const Inputs& x) { return bind_unchecked(each, x); });
}

TensorList bind_unchecked(const Primitive& primitive, const Inputs& inputs) {
  if (!effects_of(primitive).any()) return bind_all(primitive, inputs);
  if (is_one_of<Check>(primitive) || is_print(primitive)) return {};
  const auto without_checks = [](const Graph& body) {
    return make_graph(input_types(body), [&](const TensorList& x) { return run_unchecked(body, x); });
  };
  return bind_all(map_graphs(primitive, without_checks), inputs);
}

}  // namespace lamina::detail
