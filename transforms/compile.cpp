// compile, compile_batched, export_c and profile.
#include "lamina/transforms/compile.hpp"

#include <algorithm>
#include <ostream>
#include <range/v3/view/zip.hpp>

#include "src/compiler/c/function.hpp"
#include "src/compiler/compile.hpp"
#include "src/core/dense.hpp"
#include "src/graph/hoisting.hpp"
#include "src/runtime/kernel/compiled.hpp"
#include "src/runtime/sweep_blocks.hpp"
#include "transforms/absorbing_zeros.hpp"
#include "transforms/arguments.hpp"
#include "transforms/control/bodies.hpp"
#include "transforms/control/sorted_sweeps.hpp"
#include "transforms/control/wavefronts.hpp"

namespace lamina {
namespace detail {
namespace {

GraphPtr record_closed(const char* transform, ListFunctionRef f, const TensorList& examples,
                       std::size_t inlined_instructions = inlined_for_kernel) {
  require_usable(transform, examples);
  const ScopedValue inlining(tracing.inlined_instructions, inlined_instructions);
  const auto lazily = allow_lazy_constants();
  const Closure closure =
      record(transform, types_of(examples), [&](const TensorList& x) { return call_user(transform, f, x); });
  if (!closure.captures.empty())
    fail<TransformError>("the function captures a tensor that belongs to {}; pass it as an argument, or use jit",
                         as_tracer(closure.captures[0])->transform);
  if (device_of(*closure.graph) != cpu) fail<DeviceError>("all the tensors must be on the CPU; for a GPU, use jit");
  return with_absorbing_zeros(*closure.graph);
}

std::vector<BufferType> buffer_types(const Graph& graph, const Vars& vars, const Flags& is_batched) {
  std::vector<BufferType> types;
  for (const auto [var, has_examples] : ranges::views::zip(vars, is_batched))
    types.push_back({graph.type(var).shape, graph.type(var).dtype, has_examples});
  return types;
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

}  // namespace

Kernel flat_compile(ListFunctionRef f, const TensorList& examples) {
  const ErrorContext context("compile");
  const GraphPtr graph = with_wavefronts(record_closed("compile", f, examples));
  return Factory::make<Kernel>(
      std::make_shared<const CompiledKernel>(graph, buffer_types(*graph, graph->inputs, Flags(graph->inputs.size())),
                                             buffer_types(*graph, graph->outputs, Flags(graph->outputs.size()))));
}

Kernel flat_compile_batched(ListFunctionRef f, const TensorList& examples, const std::vector<bool>& is_batched) {
  const ErrorContext context("compile_batched");
  if (count_set(is_batched) == 0)
    fail<ValueError>("there is nothing to map over: at least one tensor argument must not be shared");
  const GraphPtr graph = record_closed("compile_batched", f, examples);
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
  const Flags all_outputs(graph->outputs.size(), true);
  auto kernel = std::make_shared<CompiledKernel>(tile == 1 ? each : batch_graph(*each, tile, varies, all_outputs).graph,
                                                 buffer_types(*graph, graph->inputs, is_batched),
                                                 buffer_types(*graph, graph->outputs, all_outputs));
  if (hoists) kernel->prologue = make_executable(hoisted.once, Executable::Purpose::Buffers);
  kernel->is_batched = true;
  kernel->tile = tile;
  constexpr double work_for_threads = 1 << 18;
  if (!graph->effects.calls_user)
    kernel->parallel_from = 2 + static_cast<std::int64_t>(work_for_threads / demand.work) / tile;
  return Factory::make<Kernel>(std::move(kernel));
}

CSource flat_export_c(ListFunctionRef f, std::string_view name, const TensorList& examples) {
  const ErrorContext context("export_c");
  compiler::c::require_function_name(name);
  const GraphPtr graph = with_planned_sweeps(record_closed("export_c", f, examples, SIZE_MAX));
  const compiler::Program program = compiler::compile_graph(*graph, compiler::Target{});
  const compiler::c::Function function{name, input_types(*graph), output_types(*graph), program};
  return {compiler::c::print_header(function), compiler::c::print_source(function)};
}

Profile flat_profile(ListFunctionRef f, const TensorList& arguments) {
  const ErrorContext context("profile");
  const GraphPtr graph = with_sorted_sweeps(with_wavefronts(record_closed("profile", f, arguments, inlined_for_jit)));
  const auto values = list_of<TensorList>(arguments, computed);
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
