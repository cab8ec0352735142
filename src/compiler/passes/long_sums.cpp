#include "src/compiler/ir/summation.hpp"
#include "src/compiler/passes/passes.hpp"

namespace lamina::detail::compiler {
namespace {

// How many times an element in memory is added to. The loops inside the last one that its address depends on, `kept`,
// sum in registers.
double additions_to_memory(const Schedule& schedule, const Nest& nest, const Tiles* tiles, const Axes& kept) {
  Axes summed;
  for (std::size_t level = 0; level < loops_around(nest.loops, kept); ++level)
    if (!contains(kept, nest.loops[level])) summed.push_back(nest.loops[level]);
  const bool spans_tiles = tiles != nullptr && !contains(kept, tiles->axis);
  return static_cast<double>(trip_count(summed, schedule, nest, tiles)) *
         static_cast<double>(spans_tiles ? ceil_div(schedule.extents[tiles->axis], tiles->size) : 1);
}

// The same element of a new buffer of zeros, which is laid out and shared as this one is.
Address in_twin_buffer(Schedule& schedule, Address address) {
  Buffer twin = schedule.buffers[address.buffer];
  if (twin.storage == Storage::Output) twin.storage = Storage::Shared;
  twin.slot = 0;
  twin.allocation = no_id;
  twin.is_version = false;
  address.buffer = schedule.add_buffer(std::move(twin), {schedule.buffer_facts[address.buffer].scope, 0});
  return address;
}

}  // namespace

// A GPU shares out its sums as its eager kernels do.
Schedule compensate_long_sums(Schedule schedule, const Target& target) {
  if (target.is_gpu()) return schedule;
  for_each_nest(schedule.steps, [&](Nest& nest, const Tiles* tiles) {
    if (std::ranges::none_of(nest.code, is_floating_sum)) return;
    const std::vector<Axes> axes = axes_of_each(schedule, nest);
    for (Id id = 0; id < nest.code.size(); ++id) {
      const Instruction& sum = nest.code[id];
      if (sum.writes() && needs_compensation(sum, additions_to_memory(schedule, nest, tiles, axes[id])))
        nest.compensations.emplace(id, in_twin_buffer(schedule, schedule.address_of(sum)));
    }
  });
  return schedule;
}

}  // namespace lamina::detail::compiler
