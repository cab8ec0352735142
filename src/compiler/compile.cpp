#include "src/compiler/compile.hpp"

#include "src/compiler/lowering/lowering.hpp"
#include "src/compiler/passes/passes.hpp"
#include "src/core/traps.hpp"

namespace lamina::detail::compiler {

Program compile_graph(const Graph& graph, const Target& target) {
  const HeldTraps held;  // Constants fold even where eager mode would not go.
  Flow flow;
  flow.may_tile = !target.is_gpu();
  Lowering(flow, target, graph.effects.calls_user).program(graph, choose_forms(graph, flow));
  std::vector<bool> live = find_live_items(flow);
  fuse_multiply_adds(flow, live);
  fuse(flow, live);
  shape_tiles(flow, target);
  lay_out_buffers(flow);
  order_loops(flow, target);
  compensate_long_sums(flow, target);
  stream_outputs(flow.program, target);
  fill_buffers(flow, target);
  skip_constant_zeros(flow, target);
  plan_memory(flow);
  return std::move(flow.program);
}

}  // namespace lamina::detail::compiler
