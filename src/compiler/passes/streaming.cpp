#include <set>

#include "src/compiler/passes/passes.hpp"
#include "src/core/dtypes.hpp"

namespace lamina::detail::compiler {
namespace {

// A small tensor lies inside its header, where it is not aligned for such stores.
constexpr std::int64_t min_streamed_elements = 4096;
// A core has only a few write-combining buffers.
constexpr std::size_t max_streams = 4;

std::int64_t output_bytes(const Schedule& schedule) {
  std::int64_t bytes = 0;
  for (const Buffer& buffer : schedule.buffers)
    if (buffer.storage == Storage::Output) bytes += schedule.size_of(buffer.axes) * element_bytes(buffer.dtype);
  return bytes;
}

std::set<Id> outputs_written(const Schedule& schedule, const Nest& nest) {
  std::set<Id> outputs;
  for (const Instruction& instruction : nest.code) {
    if (!instruction.writes()) continue;
    const Id buffer = schedule.addresses[instruction.payload].buffer;
    if (schedule.buffers[buffer].storage == Storage::Output) outputs.insert(buffer);
  }
  return outputs;
}

}  // namespace

// Outputs that outgrow the cache would leave it before anyone reads them.
Schedule stream_outputs(Schedule schedule, const Target& target) {
  if (!target.outputs_are_aligned || output_bytes(schedule) < target.caches.last_level) return schedule;
  std::set<Id> read;
  for_each_access(schedule, schedule.steps, [&](const Address& address, Use use) {
    if (use == Use::Read) read.insert(address.buffer);
  });
  const auto needs_cache = [&](Id buffer) {
    return read.contains(buffer) || schedule.size_of(schedule.buffers[buffer].axes) < min_streamed_elements;
  };
  for_each_nest(schedule.steps, [&](Nest& nest, const Tiles*) {
    const std::set<Id> outputs = outputs_written(schedule, nest);
    nest.streams = !outputs.empty() && outputs.size() <= max_streams && std::ranges::none_of(outputs, needs_cache) &&
                   nest.lanes && nest.lanes == nest.loops.back() && !nest.inner;
  });
  return schedule;
}

}  // namespace lamina::detail::compiler
