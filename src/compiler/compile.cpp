#include "src/compiler/compile.hpp"

#include "src/compiler/lowering/lower.hpp"
#include "src/compiler/passes/passes.hpp"
#include "src/core/traps.hpp"

namespace lamina::detail::compiler {

Program compile_graph(const Graph& graph, const Target& target) {
  const HeldTraps held;  // Constants fold even where eager mode would not go.
  Flow flow = lower(graph, choose_forms(graph), target);
  flow = eliminate_dead_code(std::move(flow));
  flow = contract_multiply_adds(std::move(flow));

  Schedule schedule = fuse(std::move(flow), target);
  schedule = size_tiles(std::move(schedule), target);
  schedule = lay_out_buffers(std::move(schedule));
  schedule = order_loops(std::move(schedule), target);
  schedule = compensate_long_sums(std::move(schedule), target);
  schedule = stream_outputs(std::move(schedule), target);
  schedule = initialise_buffers(std::move(schedule), target);
  schedule = skip_constant_zeros(std::move(schedule), target);

  return plan_memory(std::move(schedule));
}

}  // namespace lamina::detail::compiler
