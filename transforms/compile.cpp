// compile, compile_batched, export_c and profile.
#include "transforms/compile.hpp"

#include <algorithm>
#include <ostream>
#include <range/v3/view/zip.hpp>

#include "src/compiler/c/function.hpp"
#include "src/compiler/compile.hpp"
#include "src/core/dense.hpp"
#include "src/cpu/elementwise.hpp"
#include "src/graph/hoisting.hpp"
#include "src/runtime/kernel/compiled.hpp"
#include "src/runtime/sweep_blocks.hpp"
#include "transforms/absorbing_zeros.hpp"
#include "transforms/arguments.hpp"
#include "transforms/control/bodies.hpp"
#include "transforms/control/sorted_sweeps.hpp"
#include "transforms/control/wavefronts.hpp"
#include "transforms/fourier_products.hpp"
#include "transforms/gpu_batches.hpp"
#include "transforms/numbering.hpp"

namespace lamina {
namespace detail {
namespace {

// The graph has two real numbers for each complex one, which lie as a std::complex does.
struct Recorded {
  GraphPtr graph;
  TypeList results;
};

Recorded record_closed(const char* transform, ListFunctionRef f, const TensorList& examples,
                       std::size_t inlined_instructions = inlined_for_kernel) {
  require_usable(transform, examples);
  const ScopedValue inlining(tracing.inlined_instructions, inlined_instructions);
  const auto lazily = allow_lazy_constants();
  TypeList result_types;
  const Closure closure = record(transform, types_of(leaves_of(examples)), [&](const TensorList& x) {
    const TensorList results = call_user(transform, f, x);
    result_types = types_of(results);
    return leaves_of(results);
  });
  if (!closure.captures.empty())
    fail<TransformError>("the function captures a tensor that belongs to {}; pass it as an argument, or use jit",
                         as_tracer(closure.captures[0])->transform);
  if (!device_of(*closure.graph)) fail<DeviceError>("all the tensors must be on one device; for several, use jit");
  return {with_absorbing_zeros(*closure.graph), std::move(result_types)};
}

GraphPtr on_cpu_only(GraphPtr graph) {
  if (device_of(*graph) != cpu) fail<DeviceError>("all the tensors must be on the CPU; for a GPU, use jit");
  return graph;
}

// A GPU's kernel allocates as jit does, but refuses the same loops as the CPU's.
void compile_for_gpu(CompiledKernel& kernel, const GraphPtr& graph) {
  with_planned_sweeps(graph);
  kernel.executable = make_executable(graph, Executable::Purpose::Tensors);
}

std::vector<BufferType> buffer_types(const TypeList& types, const Flags& is_batched) {
  std::vector<BufferType> buffers;
  for (const auto [type, has_examples] : ranges::views::zip(types, is_batched))
    buffers.push_back({type.shape, type.dtype, has_examples});
  return buffers;
}
std::vector<BufferType> buffer_types(const TypeList& types, bool are_batched) {
  return buffer_types(types, Flags(types.size(), are_batched));
}

// What one example adds to a run, in elements.
struct Demand {
  double work = 1;
  std::int64_t largest = 1;
};

Demand demand_of(const Graph& graph, const Flags& is_batched) {
  Demand demand;
  Flags varies(graph.variables.size());
  const auto add = [&](Var var) {
    varies[var] = true;
    demand.work += static_cast<double>(numel_of(graph.type(var).shape));
    demand.largest = std::max(demand.largest, numel_of(graph.type(var).shape));
  };
  const auto add_body = [&](const Graph& body, std::int64_t runs) {
    const Demand inner = demand_of(body, Flags(body.inputs.size(), true));
    demand.work += inner.work * static_cast<double>(runs);
    demand.largest = std::max(demand.largest, inner.largest);
  };
  for (const Var input : flagged(graph.inputs, is_batched)) add(input);
  for (const Node& node : graph.nodes) {
    if (std::ranges::none_of(node.inputs, [&](Var input) -> bool { return varies[input]; })) continue;
    for (Var i = 0; i < node.output_count; ++i) add(node.first_output + i);
    constexpr std::int64_t guessed_steps = 8;
    std::int64_t runs = std::holds_alternative<While>(node.primitive) ? guessed_steps : 1;
    if (const auto* scan = std::get_if<Scan>(&node.primitive)) runs = scan->length;
    for (const Graph* body : bodies_of(node.primitive)) add_body(*body, runs);
  }
  return demand;
}

// Whole vectors of examples, and enough of them to hide the cost of a call, unless that would not stay in cache.
std::int64_t tile_for(const Demand& demand) {
  constexpr std::int64_t lanes = 16;
  constexpr std::int64_t cached_elements = 1 << 16;
  constexpr double work_per_call = 1 << 15;
  if (demand.largest * lanes > cached_elements) return std::max<std::int64_t>(1, cached_elements / demand.largest);
  return lanes * std::clamp<std::int64_t>(static_cast<std::int64_t>(work_per_call / demand.work) / lanes, 1, 16);
}

// How vmap of a function goes over any number of examples.
struct Tiling {
  GraphPtr once;  // What is the same for all tiles, or null.
  GraphPtr each;  // It takes the outputs of that, and then the function's inputs.
  std::int64_t examples;
  double work_per_example;
};

Recorded record_example(const char* transform, ListFunctionRef f, const TensorList& examples, const Flags& is_batched,
                        std::size_t inlined_instructions) {
  if (count_set(is_batched) == 0)
    fail<ValueError>("there is nothing to map over: at least one tensor argument must not be shared");
  return record_closed(transform, f, examples, inlined_instructions);
}

Tiling tiling_of(const GraphPtr& graph, const Flags& is_batched) {
  const Demand demand = demand_of(*with_planned_sweeps(graph), is_batched);
  // The user's functions see each example once, in order, and on the caller's thread.
  const std::int64_t tile = graph->effects.calls_user ? 1 : tile_for(demand);

  // Shared work that is slight beside a tile's stays in the tile, where it fuses and its zeros fold.
  constexpr double max_repeated_share = 1.0 / 16;
  const Hoisted hoisted = hoist_shared(*graph, is_batched);
  Flags is_shared = is_batched;
  is_shared.flip();
  const bool hoists = !graph->effects.calls_user && !hoisted.once->outputs.empty() &&
                      demand_of(*with_planned_sweeps(hoisted.once), is_shared).work >
                          max_repeated_share * demand.work * static_cast<double>(tile);
  const GraphPtr each = hoists ? hoisted.each : graph;
  const Flags varies = chain(Flags(each->inputs.size() - is_batched.size()), is_batched);

  // A tile of one is laid out as the example is, and takes only the branches that the example takes.
  const Numbering numbering;
  const ScopedValue numbered(tracing.numbering, &numbering);
  return {hoists ? hoisted.once : nullptr,
          tile == 1 ? each : batch_graph(*each, tile, varies, Flags(graph->outputs.size(), true)).graph, tile,
          demand.work};
}

// It is right on any processor, and suits vectors as wide as this one's.
compiler::Program program_for_c(const GraphPtr& graph) {
  return compiler::compile_graph(*with_ffts_as_products(with_planned_sweeps(graph)),
                                 {.vector_bytes = host::vector_bytes()});
}

CSource printed(const compiler::c::Function& function) {
  return {compiler::c::print_header(function), compiler::c::print_source(function)};
}

}  // namespace

Kernel compile_with_pattern(ListFunctionRef f, const TensorList& examples,
                            std::shared_ptr<const SparsePattern> pattern) {
  const ErrorContext context("compile");
  const auto [graph, results] = record_closed("compile", f, examples);
  auto kernel = std::make_shared<CompiledKernel>();
  kernel->device = device_of(*graph).value_or(cpu);
  if (kernel->device == cpu) kernel->executable = make_executable(with_wavefronts(graph), Executable::Purpose::Buffers);
  else compile_for_gpu(*kernel, with_wavefronts(graph));
  kernel->inputs = buffer_types(types_of(examples), false);
  kernel->outputs = buffer_types(results, false);
  kernel->pattern = std::move(pattern);
  return Factory::make<Kernel>(std::move(kernel));
}

Kernel flat_compile(ListFunctionRef f, const TensorList& examples) {
  return compile_with_pattern(f, examples, nullptr);
}

Kernel flat_compile_batched(ListFunctionRef f, const TensorList& examples, const std::vector<bool>& is_batched) {
  const ErrorContext context("compile_batched");
  const auto [graph, results] = record_example("compile_batched", f, examples, is_batched, inlined_for_kernel);
  auto kernel = std::make_shared<CompiledKernel>();
  kernel->inputs = buffer_types(types_of(examples), is_batched);
  kernel->outputs = buffer_types(results, true);
  kernel->is_batched = true;
  kernel->device = device_of(*graph).value_or(cpu);
  if (kernel->device != cpu) {
    compile_for_gpu(*kernel, graph);
    kernel->run_batch = gpu_batches_of(graph, is_batched, *kernel->executable);
    return Factory::make<Kernel>(std::move(kernel));
  }
  const Tiling tiling = tiling_of(graph, is_batched);
  kernel->executable = make_executable(tiling.each, Executable::Purpose::Buffers);
  if (tiling.once) kernel->prologue = make_executable(tiling.once, Executable::Purpose::Buffers);
  kernel->tile = tiling.examples;
  constexpr double work_for_threads = 1 << 18;
  if (!graph->effects.calls_user)
    kernel->parallel_from = 2 + static_cast<std::int64_t>(work_for_threads / tiling.work_per_example) / tiling.examples;
  return Factory::make<Kernel>(std::move(kernel));
}

CSource export_with_pattern(ListFunctionRef f, std::string_view name, const TensorList& examples,
                            const SparsePattern* pattern) {
  const ErrorContext context("export_c");
  compiler::c::require_function_name(name);
  const GraphPtr graph = on_cpu_only(record_closed("export_c", f, examples, SIZE_MAX).graph);
  return printed({.name = name,
                  .inputs = buffer_types(input_types(*graph), false),
                  .outputs = buffer_types(output_types(*graph), false),
                  .program = program_for_c(graph),
                  .pattern = pattern});
}

CSource flat_export_c(ListFunctionRef f, std::string_view name, const TensorList& examples) {
  return export_with_pattern(f, name, examples, nullptr);
}

CSource flat_export_c_batched(ListFunctionRef f, std::string_view name, const TensorList& examples,
                              const std::vector<bool>& is_batched) {
  const ErrorContext context("export_c_batched");
  compiler::c::require_function_name(name);
  const GraphPtr graph = on_cpu_only(record_example("export_c_batched", f, examples, is_batched, SIZE_MAX).graph);
  const Tiling tiling = tiling_of(graph, is_batched);
  compiler::c::Function function{.name = name,
                                 .inputs = buffer_types(input_types(*graph), is_batched),
                                 .outputs = buffer_types(output_types(*graph), true),
                                 .program = program_for_c(tiling.each),
                                 .tile = tiling.examples};
  if (tiling.once) function.prologue = {program_for_c(tiling.once), output_types(*tiling.once)};
  return printed(function);
}

Profile flat_profile(ListFunctionRef f, const TensorList& arguments) {
  const ErrorContext context("profile");
  const GraphPtr graph =
      with_sorted_sweeps(with_wavefronts(on_cpu_only(record_closed("profile", f, arguments, inlined_for_jit).graph)));
  const auto values = list_of<TensorList>(leaves_of(arguments), computed);
  if (!std::ranges::all_of(values, is_concrete))
    fail<TransformError>("the arguments must be concrete tensors; profile the transformed function instead");
  const Inputs inputs(values);
  const auto executable = make_executable(graph, Executable::Purpose::Profile);
  const ErrorContext users(nullptr);
  return Profile(executable->report(&inputs));
}

}  // namespace detail

std::ostream& operator<<(std::ostream& out, const Profile& profile) { return out << profile.text(); }

}  // namespace lamina
