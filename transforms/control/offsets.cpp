// Follows which variables vanish with the arguments.
#include "transforms/control/offsets.hpp"

#include "lamina/ops/elementwise.hpp"
#include "lamina/ops/reduction.hpp"
#include "src/core/lists.hpp"
#include "src/ops/validation.hpp"
#include "src/primitives/user_functions.hpp"

namespace lamina::detail {
namespace {

Flags vanishing_outputs(const Graph& graph, const Flags& inputs);

Flags both(Flags a, const Flags& b) {
  for (std::size_t i = 0; i < a.size(); ++i) a[i] = a[i] && b[i];
  return a;
}

// A carry vanishes only if it does so before and after every step.
Flags vanishing_in_loop(const Graph& body, std::size_t carries, Flags inputs) {
  while (true) {
    const Flags outputs = vanishing_outputs(body, inputs);
    const Flags kept = both(part_of(inputs, 0, carries), outputs);
    if (kept == part_of(inputs, 0, carries)) return chain(kept, part_of(outputs, carries));
    std::copy_n(kept.begin(), carries, inputs.begin());
  }
}

// Whether a primitive is linear in its floating operands together. Any other is a multiple of each one, at best.
bool is_sum(const Primitive& primitive) {
  if (const auto* op = std::get_if<Binary>(&primitive)) return op->fn == BinaryFn::Add || op->fn == BinaryFn::Sub;
  return std::holds_alternative<Select>(primitive) || std::holds_alternative<Concat>(primitive) ||
         std::holds_alternative<Assemble>(primitive) || std::holds_alternative<Scatter>(primitive);
}

Flags vanishing_outputs(const Graph& graph, const Flags& inputs) {
  Flags vanishes;
  for (const Variable& variable : graph.variables)
    vanishes.push_back(variable.constant.defined() && !any(variable.constant).item<bool>());
  for (std::size_t i = 0; i < inputs.size(); ++i) vanishes[graph.inputs[i]] = inputs[i];
  const auto flags_of = [&](std::span<const Var> vars) {
    Flags flags;
    for (const Var var : vars) flags.push_back(vanishes[var]);
    return flags;
  };
  for (const Node& node : graph.nodes) {
    Flags floating;
    for (const Var input : node.inputs) floating.push_back(is_floating(graph.type(input).dtype));
    std::copy_n(vanishing_results(node.primitive, flags_of(node.inputs), floating, node.output_count).begin(),
                node.output_count, vanishes.begin() + node.first_output);
  }
  return flags_of(graph.outputs);
}

}  // namespace

Flags vanishing_results(const Primitive& primitive, const Flags& operands, const Flags& floating, std::size_t results) {
  if (const auto* op = std::get_if<Cond>(&primitive))
    return both(vanishing_outputs(*op->if_true, part_of(operands, 1)),
                vanishing_outputs(*op->if_false, part_of(operands, 1)));
  if (const auto* op = std::get_if<Scan>(&primitive)) return vanishing_in_loop(*op->body, op->carries, operands);
  if (const auto* op = std::get_if<While>(&primitive)) return vanishing_in_loop(*op->body, results, operands);
  if (const auto* op = std::get_if<Checkpoint>(&primitive)) return vanishing_outputs(*op->body, operands);
  if (const auto* op = std::get_if<CustomCall>(&primitive))
    return vanishing_outputs(*op->function->recorded_value, operands);
  if (std::holds_alternative<Fma>(primitive)) return {(operands[0] || operands[1]) && operands[2]};

  bool some = false;
  bool all = true;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    if (!floating[i]) continue;
    some = some || operands[i];
    all = all && operands[i];
  }
  Flags vanishing(results, is_sum(primitive) ? all : some);
  return vanishing;
}

bool is_zero_splat(const Tensor& x) {
  return is_concrete(x) && dense(x).is_splat &&
         with_element_type(x.dtype(), [&]<class T>() { return *dense(x).elements<T>() == 0; });
}

bool may_add_offset(const Closure& closure) {
  const std::size_t arguments = closure.graph->inputs.size() - closure.captures.size();
  const Flags outputs =
      vanishing_outputs(*closure.graph, chain(Flags(arguments, true), Flags(closure.captures.size(), false)));
  return count_set(outputs) < outputs.size();
}

std::size_t summed_operands(const Primitive& primitive, std::size_t operands) {
  if (const auto* op = std::get_if<Scan>(&primitive)) return op->carries;
  if (const auto* op = std::get_if<LinearCall>(&primitive)) return op->backward->outputs.size();
  return is_sum(primitive) ? operands : 0;
}

void require_no_offset(const Tensor& term) {
  if (!is_floating(term.dtype()) || is_zero_splat(term)) return;
  const ErrorContext context("custom_jvp");
  // A value that is at hand is checked now, and leaves nothing in a recording.
  const Tensor* value = try_read(term);
  const ScopedValue<Layer*> recording(capturing_layer, value != nullptr ? nullptr : capturing_layer);
  const Tensor x = stop_gradient(value != nullptr ? *value : term);
  check_values(ErrorKind::Transform, ~(abs(x) > 0),
               "the rule's tangent has a term that does not depend on the tangents that it was given; multiply every "
               "term by one of them");
}

}  // namespace lamina::detail
