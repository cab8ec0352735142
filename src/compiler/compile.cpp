#include "src/compiler/compile.hpp"

#include "src/compiler/lowering/lowering.hpp"
#include "src/compiler/passes/passes.hpp"

namespace lamina::detail::compiler {

Program compile_graph(const Graph& graph, const Target& target) {
  Flow flow;
  flow.may_tile = !target.is_gpu();
  Lowering(flow, target, graph.effects.calls_user).program(graph, choose_forms(graph, flow));
  share_reciprocals(flow);
  std::vector<bool> live = find_live_items(flow);
  fuse_multiply_adds(flow, live);
  fuse(flow, live);
  shape_tiles(flow, target);
  lay_out_buffers(flow);
  arrange_loops(flow, target);
  plan_memory(flow);
  return std::move(flow.program);
}

double cost_of(const Instruction& instruction) {
  if (instruction.opcode == Opcode::Constant) return 0;
  if (is_library_function(instruction)) return 30;
  const bool divides = instruction.opcode == Opcode::Binary && BinaryFn{instruction.function} == BinaryFn::Div;
  const bool takes_root = instruction.opcode == Opcode::Unary && UnaryFn{instruction.function} == UnaryFn::Sqrt;
  return divides || takes_root ? 6 : 1;
}

}  // namespace lamina::detail::compiler
