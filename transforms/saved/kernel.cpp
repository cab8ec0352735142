// Kernel::save and load_kernel.
#include "lamina/creation.hpp"
#include "src/core/digest.hpp"
#include "src/core/files.hpp"
#include "src/core/lists.hpp"
#include "src/cpu/processor.hpp"
#include "src/runtime/archive.hpp"
#include "src/runtime/kernel/compiled.hpp"
#include "src/runtime/native_program.hpp"
#include "transforms/saved/container.hpp"
#include "transforms/saved/graphs.hpp"

namespace lamina {
namespace detail::saved {
namespace {

// After these come a program and its machine code for the tile, and the same for any prologue.
enum Part : std::uint8_t { Description, Graphs, Arrays, FirstProgram };

std::string dumped(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace); }

Json buffers_json(const std::vector<BufferType>& buffers) {
  Json list = Json::array();
  for (const BufferType& each : buffers)
    list.emplace_back(type_json({each.shape, each.dtype, cpu}))["batched"] = each.is_batched;
  return list;
}

std::vector<BufferType> buffers_in(const Json& list) {
  return list_of<std::vector<BufferType>>(list, [](const Json& each) {
    const TensorType type = type_in(each);
    return BufferType{type.shape, type.dtype, each.at("batched")};
  });
}

std::vector<std::string> parts_of_kernel(const CompiledKernel& kernel) {
  ArrayWriter arrays;
  Json description{{"inputs", buffers_json(kernel.inputs)},
                   {"outputs", buffers_json(kernel.outputs)},
                   {"batched", kernel.is_batched},
                   {"tile", kernel.tile},
                   {"parallel_from", kernel.parallel_from}};
  if (kernel.pattern)
    description["pattern"] = {{"shape", list_json(kernel.pattern->shape)},
                              {"row_starts", arrays.add(tensor(kernel.pattern->row_starts))},
                              {"cols", arrays.add(tensor(kernel.pattern->cols))}};
  Json graphs{{"tile", graph_json(kernel.executable->graph(), arrays)}};
  if (kernel.prologue) {
    graphs["prologue"] = graph_json(kernel.prologue->graph(), arrays);
    for (const TensorType& type : output_types(kernel.prologue->graph()))
      description["hoisted"].push_back(type_json(type));
  }

  std::vector<std::string> parts(FirstProgram);
  for (const Executable* each : {kernel.executable.get(), kernel.prologue.get()}) {
    const auto* native = dynamic_cast<const NativeProgram*>(each);
    if (native == nullptr) break;
    const NativeCode& code = native->code();
    description["machine_code"] = {{"sources", source_digest()}, {"processor", host::processor_of(code.isa).name}};
    parts.push_back(to_bytes(code.program, {[&](const Tensor& constant) { return dumped(arrays.add(constant)); },
                                            [&](const Primitive& op) { return dumped(primitive_json(op, arrays)); }}));
    parts.push_back(to_bytes(code.machine_code));
  }
  parts[Description] = dumped(description);
  parts[Graphs] = dumped(graphs);
  parts[Arrays] = std::move(arrays.bytes);
  return parts;
}

// That of the file's machine code, if this library can run it here.
std::optional<host::Isa> usable_isa(const Json& description) {
  const auto code = description.find("machine_code");
  if (code == description.end() || code->at("sources").get<std::string>() != source_digest()) return none;
  for (int level = 0; level <= static_cast<int>(host::best_isa()); ++level)
    if (const auto isa = static_cast<host::Isa>(level);
        host::processor_of(isa).name == code->at("processor").get<std::string>())
      return isa;
  return none;
}

void load_machine_code(CompiledKernel& kernel, const Container& container, const Json& description, host::Isa isa,
                       const ArrayReader& arrays) {
  const auto load = [&](std::size_t part, const Json& outputs) {
    const auto graph = std::make_shared<Graph>();
    for (const Json& type : outputs) graph->outputs.push_back(graph->add_variable(type_in(type)));
    return std::make_unique<const NativeProgram>(
        graph,
        NativeCode{isa,
                   program_from_bytes(container.parts.at(part),
                                      {[&](std::string_view constant) { return arrays(Json::parse(constant)); },
                                       [&](std::string_view op) { return primitive_in(Json::parse(op), arrays); }}),
                   machine_code_from_bytes(container.parts.at(part + 1))});
  };
  kernel.executable = load(FirstProgram, Json::array());
  if (description.contains("hoisted")) kernel.prologue = load(FirstProgram + 2, description["hoisted"]);
  kernel.file = container.file;
}

void load_graphs(CompiledKernel& kernel, const Json& graphs, const ArrayReader& arrays) {
  kernel.executable = make_executable(graph_in(graphs.at("tile"), arrays), Executable::Purpose::Buffers);
  if (graphs.contains("prologue"))
    kernel.prologue = make_executable(graph_in(graphs["prologue"], arrays), Executable::Purpose::Buffers);
}

std::shared_ptr<const CompiledKernel> kernel_in(const Container& container) {
  const Json description = Json::parse(container.parts.at(Description));
  const ArrayReader arrays{container.file, container.parts.at(Arrays)};
  const auto kernel = std::make_shared<CompiledKernel>();
  kernel->inputs = buffers_in(description.at("inputs"));
  kernel->outputs = buffers_in(description.at("outputs"));
  kernel->is_batched = description.at("batched");
  kernel->tile = description.at("tile");
  kernel->parallel_from = description.at("parallel_from");
  if (const auto pattern = description.find("pattern"); pattern != description.end())
    kernel->pattern = std::make_shared<const SparsePattern>(
        SparsePattern{list_in(pattern->at("shape")), arrays(pattern->at("row_starts")).to_vector<std::int64_t>(),
                      arrays(pattern->at("cols")).to_vector<std::int64_t>()});
  if (const std::optional<host::Isa> isa = usable_isa(description))
    load_machine_code(*kernel, container, description, *isa, arrays);
  else load_graphs(*kernel, Json::parse(container.parts[Graphs]), arrays);
  return kernel;
}

}  // namespace
}  // namespace detail::saved

using namespace detail;

void Kernel::save(const std::string& path) const {
  const ErrorContext context("Kernel::save");
  if (compiled_->device != cpu) fail<DeviceError>("the kernel must be on the CPU, got {}", compiled_->device);
  if (compiled_->file) replace_file(path, {*compiled_->file});
  else saved::write_container(path, saved::parts_of_kernel(*compiled_));
}

Kernel load_kernel(const std::string& path) {
  const ErrorContext context("load_kernel");
  try {
    return Factory::make<Kernel>(saved::kernel_in(saved::read_container(path)));
  } catch (const saved::Json::exception& error) {
    fail<ValueError>("{} is damaged: {}", path, error.what());
  } catch (const std::out_of_range&) {
    fail<ValueError>("{} is damaged: something is missing from it", path);
  }
}

}  // namespace lamina
