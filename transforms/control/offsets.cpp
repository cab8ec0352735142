// Follows which variables vanish with the arguments.
#include "transforms/control/offsets.hpp"

#include "lamina/ops/elementwise.hpp"
#include "lamina/ops/reduction.hpp"
#include "src/graph/dataflow.hpp"
#include "src/ops/validation.hpp"

namespace lamina::detail {
namespace {

// Whether a primitive is linear in its floating operands together. Any other is a multiple of each one, at best.
bool is_sum(const Primitive& primitive) {
  if (const auto* op = std::get_if<Binary>(&primitive)) return op->fn == BinaryFn::Add || op->fn == BinaryFn::Sub;
  return signature_of(primitive).linearity == Linearity::Linear || is_one_of<Scatter>(primitive);
}

Flags vanishing_outputs(const Graph& graph, const Flags& inputs) {
  const auto of_node = [&](const Node& node, const Flags& operands) {
    Flags floating;
    for (const Var input : node.inputs) floating.push_back(is_floating(graph.type(input).dtype));
    return vanishing_results(node.primitive, operands, floating, node.output_count);
  };
  return propagate(graph, inputs, [](const Tensor& constant) { return !any(constant).item<bool>(); }, of_node);
}

}  // namespace

Flags vanishing_results(const Primitive& primitive, const Flags& operands, const Flags& floating, std::size_t results) {
  if (!bodies_of(primitive).empty() && !std::holds_alternative<LinearCall>(primitive))
    return through_bodies(primitive, operands, vanishing_outputs, std::logical_and());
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
  const ScopedValue<Layer*> recording(tracing.capturing_layer, value != nullptr ? nullptr : tracing.capturing_layer);
  const Tensor x = stop_gradient(value != nullptr ? *value : term);
  check_values(ErrorKind::Transform, ~(abs(x) > 0),
               "the rule's tangent has a term that does not depend on the tangents that it was given; multiply every "
               "term by one of them");
}

}  // namespace lamina::detail
