#include <set>

#include "src/compiler/passes/passes.hpp"
#include "src/core/dtypes.hpp"

namespace lamina::detail::compiler {
namespace {

// Outputs of this size leave the cache before anyone reads them.
constexpr std::int64_t min_streamed_bytes = 12 << 20;
// A small tensor lies inside its header, where it is not aligned for such stores.
constexpr std::int64_t min_streamed_elements = 4096;
// A core gathers only a few lines at once on their way to memory.
constexpr std::size_t max_streams = 4;

std::int64_t output_bytes(const Program& program) {
  std::int64_t bytes = 0;
  for (const Buffer& buffer : program.buffers)
    if (buffer.storage == Storage::Output) bytes += program.size_of(buffer.axes) * element_bytes(buffer.dtype);
  return bytes;
}

std::set<Id> outputs_written(const Program& program, const Nest& nest) {
  std::set<Id> outputs;
  for (const Instruction& instruction : nest.code) {
    if (!instruction.writes()) continue;
    const Id buffer = program.addresses[instruction.payload].buffer;
    if (program.buffers[buffer].storage == Storage::Output) outputs.insert(buffer);
  }
  return outputs;
}

}  // namespace

void stream_outputs(Program& program, const Target& target) {
  if (!target.outputs_are_aligned || output_bytes(program) < min_streamed_bytes) return;
  std::set<Id> read;
  for_each_access(program, program.steps, [&](const Address& address, Use use) {
    if (use == Use::Read) read.insert(address.buffer);
  });
  const auto needs_cache = [&](Id buffer) {
    return read.contains(buffer) || program.size_of(program.buffers[buffer].axes) < min_streamed_elements;
  };
  for_each_nest(program.steps, [&](Nest& nest, const Tiles*) {
    const std::set<Id> outputs = outputs_written(program, nest);
    nest.streams = !outputs.empty() && outputs.size() <= max_streams && std::ranges::none_of(outputs, needs_cache) &&
                   nest.lanes && nest.lanes == nest.loops.back();
  });
}

}  // namespace lamina::detail::compiler
