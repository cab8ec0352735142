#include "src/compiler/compile.hpp"

#include "src/compiler/ir/instrumentation.hpp"
#include "src/compiler/lowering/lower.hpp"
#include "src/compiler/passes/passes.hpp"
#include "src/core/traps.hpp"
#include "src/graph/gathers.hpp"

namespace lamina::detail::compiler {

Program compile_graph(const Graph& recorded, const Target& target) {
  const HeldTraps held;  // Constants fold even where eager mode would not go.
  const PassInstrumentation checked;
  const std::optional<Graph> narrowed = with_gathers_first(recorded);
  const Graph& graph = narrowed ? *narrowed : recorded;

  Flow flow = checked("lower", lower(graph, choose_forms(graph), target));
  flow = checked("eliminate_dead_code", eliminate_dead_code(std::move(flow)));
  flow = checked("contract_multiply_adds", contract_multiply_adds(std::move(flow)));
  flow = checked("promote_carries", promote_carries(std::move(flow), target));

  Schedule schedule = checked("fuse", fuse(std::move(flow), target));
  schedule = checked("size_tiles", size_tiles(std::move(schedule), target));
  schedule = checked("lay_out_buffers", lay_out_buffers(std::move(schedule)));
  schedule = checked("order_loops", order_loops(std::move(schedule), target));
  schedule = checked("compensate_long_sums", compensate_long_sums(std::move(schedule), target));
  schedule = checked("stream_outputs", stream_outputs(std::move(schedule), target));
  schedule = checked("initialise_buffers", initialise_buffers(std::move(schedule), target));
  schedule = checked("skip_constant_zeros", skip_constant_zeros(std::move(schedule), target));

  return checked("plan_memory", plan_memory(std::move(schedule)));
}

}  // namespace lamina::detail::compiler
