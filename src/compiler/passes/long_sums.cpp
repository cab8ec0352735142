#include "src/compiler/ir/summation.hpp"
#include "src/compiler/passes/passes.hpp"

namespace lamina::detail::compiler {
namespace {

// How many times an element in memory is added to. The loops inside the last one that its address depends on, `kept`,
// sum in registers.
double additions_to_memory(const Program& program, const Nest& nest, const Tiles* tiles, const Axes& kept) {
  Axes summed;
  for (std::size_t level = 0; level < loops_around(nest.loops, kept); ++level)
    if (!contains(kept, nest.loops[level])) summed.push_back(nest.loops[level]);
  const bool spans_tiles = tiles != nullptr && !contains(kept, tiles->axis);
  return static_cast<double>(turns_of(summed, program, nest, tiles)) *
         static_cast<double>(spans_tiles ? ceil_div(program.extents[tiles->axis], tiles->size) : 1);
}

// The same element of a new buffer of zeros, which is laid out and shared as this one is.
Address in_twin_buffer(Flow& flow, Address address) {
  Buffer twin = flow.program.buffers[address.buffer];
  if (twin.storage == Storage::Output) twin.storage = Storage::Shared;
  twin.slot = 0;
  const BufferFacts& facts = flow.buffers[address.buffer];
  address.buffer = flow.add_buffer(std::move(twin), {.scope = facts.scope, .initial = 0, .window = facts.window});
  return address;
}

}  // namespace

// A GPU shares out its sums as its eager kernels do.
void compensate_long_sums(Flow& flow, const Target& target) {
  if (target.is_gpu()) return;
  for_each_nest(flow.program.steps, [&](Nest& nest, const Tiles* tiles) {
    if (std::ranges::none_of(nest.code, is_floating_sum)) return;
    const std::vector<Axes> axes = axes_of_each(flow.program, nest);
    for (Id id = 0; id < nest.code.size(); ++id) {
      const Instruction& sum = nest.code[id];
      if (sum.writes() && needs_compensation(sum, additions_to_memory(flow.program, nest, tiles, axes[id])))
        nest.compensations.emplace(id, in_twin_buffer(flow, flow.address_of(sum)));
    }
  });
}

}  // namespace lamina::detail::compiler
