// Follows which variables vanish with the arguments.
#include "transforms/control/offsets.hpp"

#include "lamina/ops/elementwise.hpp"
#include "lamina/ops/reduction.hpp"
#include "src/graph/dataflow.hpp"
#include "src/graph/identity.hpp"
#include "src/ops/validation.hpp"

namespace lamina::detail {
namespace {

// Whether a primitive is linear in its floating operands together. Any other is a multiple of each one, at best.
bool is_sum(const Primitive& primitive) {
  return applies(primitive, BinaryFn::Add, BinaryFn::Sub) || signature_of(primitive).linearity == Linearity::Linear ||
         is_one_of<Scatter>(primitive);
}

}  // namespace

Flags vanishing_outputs(const Graph& graph, const Flags& inputs) {
  const auto of_node = [&](const Node& node, const Flags& operands) {
    const auto floating = list_of<Flags>(node.inputs, [&](Var input) { return is_floating(graph.type(input).dtype); });
    return vanishing_results(node.primitive, operands, floating, node.output_count);
  };
  return propagate(graph, inputs, [](const Tensor& constant) { return !any(constant).item<bool>(); }, of_node);
}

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

std::size_t summed_operands(const Primitive& primitive, std::size_t operands) {
  if (const auto* op = std::get_if<Scan>(&primitive)) return op->carries;
  if (const auto* op = std::get_if<LinearCall>(&primitive)) return op->backward->outputs.size();
  return is_sum(primitive) ? operands : 0;
}

void require_no_offset(const Tensor& term) {
  if (!is_floating(term.dtype()) || repeated_number(term) == 0) return;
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
