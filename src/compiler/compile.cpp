#include "src/compiler/compile.hpp"

#include "src/compiler/ir/instrumentation.hpp"
#include "src/compiler/lowering/lower.hpp"
#include "src/compiler/passes/costs.hpp"
#include "src/compiler/passes/passes.hpp"
#include "src/core/task.hpp"
#include "src/core/traps.hpp"
#include "src/graph/gathers.hpp"
#include "src/graph/text.hpp"

namespace lamina::detail::compiler {
namespace {

// The compile budget, in scalar instructions: about a second of LLVM's time, and a few more for each op.
constexpr double fixed_budget = 20e3;
constexpr double budget_per_op = 8;
// Loops make slower code, so they must save this much of the time to compile.
constexpr double min_saving = 1.0 / 3;
// A body that is near the budget runs no faster than a much shorter one, so a retry aims well below it.
constexpr double retry_share = 1.0 / 4;
constexpr int max_retries = 2;

double compile_cost(const Flow& flow) {
  double cost = 0;
  for (const Item& item : flow.items) cost += compile_cost_of(item.instruction, !item.axes.empty());
  return cost;
}

// Only lowering shows what folds. If too much is left, unrolling has not paid for itself, and is tried with less.
Flow lower_within_budget(const Graph& graph, const Target& target, const PassInstrumentation& checked) {
  const auto lower_with = [&](double share) {
    return checked("eliminate_dead_code",
                   eliminate_dead_code(checked("lower", lower(graph, choose_forms(graph, share), target))));
  };
  const double budget = fixed_budget + budget_per_op * static_cast<double>(count_nodes(graph));
  Flow best = lower_with(1);
  double share = 1;
  double cost = compile_cost(best);
  for (int retry = 0; retry < max_retries && cost > budget; ++retry) {
    share *= retry_share * budget / cost;
    Flow flow = lower_with(share);
    const double less = compile_cost(flow);
    if (less > (1 - min_saving) * cost) continue;
    best = std::move(flow);
    cost = less;
  }
  return best;
}

}  // namespace

Program compile_graph(const Graph& recorded, const Target& target) {
  const HeldTraps held;  // Constants fold even where eager mode would not go.
  constexpr std::int64_t reported_passes = 13;
  Task task("optimising", reported_passes + 1);
  const PassInstrumentation instrumentation;
  const auto checked = [&](std::string_view pass, auto stage) {
    task.advance();
    return instrumentation(pass, std::move(stage));
  };
  const std::optional<Graph> narrowed = with_gathers_first(recorded);
  const Graph& graph = narrowed ? *narrowed : recorded;

  Flow flow = lower_within_budget(graph, target, instrumentation);
  task.advance();
  flow = checked("share_reciprocals", share_reciprocals(std::move(flow)));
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

  Program program = checked("plan_memory", plan_memory(std::move(schedule)));
  return checked("choose_interpreted", choose_interpreted(std::move(program), target));
}

}  // namespace lamina::detail::compiler
