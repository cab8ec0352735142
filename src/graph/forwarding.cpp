#include "src/graph/forwarding.hpp"

#include "src/graph/loops.hpp"

namespace lamina::detail {

std::optional<Forwarding> forwarding_of(const Primitive& primitive) {
  if (!is_one_of<Cond, Scan, While>(primitive)) return none;
  const std::vector<const Graph*> bodies = bodies_of(primitive);
  const Graph& first = *bodies[0];
  const bool is_cond = is_one_of<Cond>(primitive);
  const std::size_t predicates = is_cond ? 1 : 0;

  Forwarding forwarding{primitive, Flags(predicates + first.inputs.size()), Flags(first.outputs.size()), {}};
  const std::size_t candidates = is_cond ? first.outputs.size() : carries_of(primitive);
  for (std::size_t result = is_one_of<While>(primitive) ? 1 : 0; result < candidates; ++result) {
    const std::size_t input =
        is_cond ? std::ranges::find(first.inputs, first.outputs[result]) - first.inputs.begin() : result;
    const auto passes = [&](const Graph* body) { return body->outputs[result] == body->inputs[input]; };
    if (input == first.inputs.size() || !std::ranges::all_of(bodies, passes)) continue;
    forwarding.is_forwarded[result] = true;
    forwarding.goes_last[predicates + input] = !is_cond;
    forwarding.sources.push_back(predicates + input);
  }
  if (forwarding.sources.empty()) return none;

  forwarding.rest = map_graphs(primitive, [&](Graph body) {
    if (!is_cond) body.inputs = forwarding.operands(body.inputs);
    body.outputs = flagged(body.outputs, forwarding.is_forwarded, false);
    return std::make_shared<const Graph>(std::move(body));
  });
  if (auto* scan = std::get_if<Scan>(&forwarding.rest)) scan->carries -= forwarding.sources.size();
  return forwarding;
}

}  // namespace lamina::detail
