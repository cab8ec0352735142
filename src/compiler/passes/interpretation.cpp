// LLVM takes tens of microseconds for an instruction, and the interpreter a few nanoseconds for each run of it. So the
// budget goes to the nests that run most often.
#include <bit>
#include <map>

#include "src/compiler/ir/summation.hpp"
#include "src/compiler/passes/costs.hpp"
#include "src/compiler/passes/passes.hpp"

namespace lamina::detail::compiler {
namespace {

constexpr double loop_control_cost = 16;

// By the instructions that run for each unit of the budget, which count as infinite for a nest that must be compiled.
using Candidates = std::multimap<double, Nest*, std::greater<>>;

double cost_to_compile(const Program& program, const Nest& nest) {
  double cost = loop_control_cost * static_cast<double>(nest.loops.size());
  // A single vector needs no loop, no remainder and no branch.
  if (nest.lanes && program.size_of(nest.loops) == nest.width &&
      std::has_single_bit(static_cast<std::uint64_t>(nest.width)))
    return cost + static_cast<double>(nest.code.size());
  for (const Instruction& instruction : nest.code) cost += compile_cost_of(instruction, !nest.loops.empty());
  return cost;
}

// The interpreter runs straight-line code, and adds each block of lanes to a sum in memory.
bool can_interpret(const Program& program, const Nest& nest, const Tiles* tiles) {
  if (nest.inner || !nest.skips.empty() || !nest.compensations.empty() || nest.loops.size() > max_interpreted_loops)
    return false;
  const std::vector<Axes> axes = axes_of_each(program, nest);
  const auto block = static_cast<double>(std::min(interpreted_lanes, tiles != nullptr ? tiles->size : INT64_MAX));
  for (Id id = 0; id < nest.code.size(); ++id) {
    if (!is_floating_sum(nest.code[id])) continue;
    const Axes summed = without(nest.loops, axes[id]);
    const bool sums_lanes = !summed.empty() && contains(summed, interpreted_lane_axis(nest));
    if (needs_compensation(nest.code[id], static_cast<double>(program.size_of(summed)) / (sums_lanes ? block : 1)))
      return false;
  }
  return true;
}

void find_candidates(const Program& program, Block& block, const Tiles* tiles, double runs, Candidates& candidates) {
  for (Step& step : block) {
    if (auto* nest = std::get_if<Nest>(&step.what)) {
      const double gain = runs * static_cast<double>(program.size_of(nest->loops) * std::ssize(nest->code));
      candidates.emplace(can_interpret(program, *nest, tiles) ? gain / cost_to_compile(program, *nest) : INFINITY,
                         nest);
    }
    double steps = 1;
    if (const auto* loop = std::get_if<Loop>(&step.what))
      steps = static_cast<double>(loop->condition ? assumed_steps : program.extent(loop->step));
    const auto* its_tiles = std::get_if<Tiles>(&step.what);
    for (Block* inner : blocks_of(step))
      find_candidates(program, *inner, its_tiles != nullptr && inner == &its_tiles->body ? its_tiles : nullptr,
                      runs * steps, candidates);
  }
}

}  // namespace

Program choose_interpreted(Program program, const Target& target) {
  Candidates candidates;
  find_candidates(program, program.steps, nullptr, 1, candidates);
  double spent = 0;
  for (const auto& [worth, nest] : candidates) {
    spent += cost_to_compile(program, *nest);
    nest->is_interpreted = spent > target.compile_budget && worth < INFINITY;
  }
  return program;
}

}  // namespace lamina::detail::compiler
