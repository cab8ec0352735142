#include "src/runtime/gpu_threads.hpp"

#include "src/compiler/compile.hpp"
#include "src/compiler/cuda/serial.hpp"
#include "src/compiler/cuda/sweeps.hpp"
#include "src/core/dtypes.hpp"
#include "src/cuda/checks.hpp"
#include "src/cuda/devices.hpp"
#include "src/cuda/shape.hpp"
#include "src/dispatch/control.hpp"
#include "src/dispatch/devices.hpp"
#include "src/graph/loops.hpp"
#include "src/runtime/gpu_program.hpp"
#include "src/runtime/sweep_work.hpp"

namespace lamina::detail {
namespace {

namespace cuda_c = compiler::cuda_c;
using cuda_c::ThreadSweeps;

// The carries and rows of an example, and again the workspace of a step. More would mostly be spilled.
constexpr double max_thread_bytes = 4096;
// A thread goes over so many positions in the time of a launch. A wider nest needs enough examples to fill a GPU.
constexpr std::int64_t max_lone_width = 32, examples_per_position = 16;
// Fewer threads go over the examples if their stacks would take more than this.
constexpr double max_stack_bytes = 0x1p31, max_stack_threads = 1 << 18;

// The graph's program, if a thread should run it for each of so many examples.
std::optional<compiler::Program> program_for_thread(const Graph& graph, std::int64_t examples) {
  compiler::Program program = compiler::compile_graph(graph, gpu_target(false));
  const std::optional<std::int64_t> width = cuda_c::serial_width(program);
  if (!width || *width > std::max(max_lone_width, examples / examples_per_position) ||
      static_cast<double>(program.shared_bytes) > max_thread_bytes)
    return none;
  return program;
}

// A kernel whose arguments are arrays, then constants, then numbers.
class LoadedKernel {
 public:
  LoadedKernel(const cuda_c::KernelText& code, Device device)
      : device_(device),
        library_(gpu::load_source(gpu::driver_of(device), cuda_c::complete_source("", code.definition))),
        kernel_(library_->kernel(code.name)) {}

  void add_constants(const compiler::Program& program) {
    for (const Tensor& constant : program.constants) constants_.push_back(gpu::row_major(transfer(constant, device_)));
  }

  // An array that is undefined is a null pointer.
  void launch(cuda_c::Grid grid, const TensorList& arrays, IntList numbers) const {
    if (grid.blocks == 0) return;
    auto held = chain(arrays, constants_);
    std::vector<std::byte*> addresses;
    addresses.reserve(held.size());
    for (Tensor& array : held) {
      if (array.defined()) array = gpu::row_major(array);
      addresses.push_back(array.defined() ? dense(array).data : nullptr);
    }
    std::vector<void*> arguments;
    arguments.reserve(addresses.size() + numbers.size());
    for (std::byte*& address : addresses) arguments.push_back(static_cast<void*>(&address));
    for (std::int64_t& number : numbers) arguments.push_back(&number);
    gpu::driver_of(device_).launch(kernel_, grid.blocks, grid.threads, arguments.data());
  }

 private:
  Device device_;
  std::unique_ptr<const gpu::Library> library_;
  const void* kernel_;
  TensorList constants_;
};

class SweepsKernel {
 public:
  SweepsKernel(ThreadSweeps sweeps, bool is_ragged)
      : sweeps_(std::move(sweeps)),
        is_ragged_(is_ragged),
        kernel_(cuda_c::print_sweeps(sweeps_), sweeps_.operands[0].device) {
    for (ThreadSweeps::Body& body : sweeps_.bodies) kernel_.add_constants(std::exchange(body.program, {}));
    for (std::size_t i = sweeps_.carries; i < sweeps_.carries + sweeps_.rows; ++i)
      if (sweeps_.is_written(i)) stacked_.push_back(sweeps_.operands[i]);
  }

  TensorList run(const TensorList& operands) const {
    auto [results, invariants] = parts_of(operands, sweeps_.carries);
    const Tensor& steps = operands[is_ragged_ ? Sweeps::example_steps : 0];
    const std::int64_t examples = steps.numel();
    const std::int64_t longest = read_steps(operands[0]);
    if (examples == 0 || longest == 0) return results;

    TensorList arrays = chain(TensorList{steps}, part_of(results, 1), TensorList(sweeps_.rows), invariants);
    for (std::size_t i = 0; i < sweeps_.carries; ++i)
      if (sweeps_.is_batched[i] && sweeps_.is_written(i))
        arrays.push_back(results[i] = gpu::empty(type_of(results[i])));
    const double affordable = max_stack_bytes / (static_cast<double>(longest) * (bytes_of(stacked_) + 1));
    const cuda_c::Grid grid =
        cuda_c::grid_for(std::min(examples, static_cast<std::int64_t>(std::clamp(affordable, 1.0, max_stack_threads))));
    const std::int64_t threads = std::min(grid.blocks * grid.threads, examples);
    for (const TensorType& row : stacked_)
      arrays.push_back(gpu::empty({{longest, numel_of(row.shape), threads}, row.dtype, row.device}));
    kernel_.launch(grid, arrays, {examples, longest, threads});
    return results;
  }

 private:
  ThreadSweeps sweeps_;
  bool is_ragged_;
  LoadedKernel kernel_;
  TypeList stacked_;
};

}  // namespace

// Sweeps that are not ragged are one example. In ragged ones each thread takes its own number of steps as the first
// carry, and so never pads.
ListFunction with_thread_per_example(const Sweeps& op) {
  const std::vector<GraphPtr>& bodies = op.is_ragged() ? op.example_bodies : op.bodies;
  const TypeList all = input_types(*op.bodies[0]);
  ThreadSweeps sweeps{input_types(*bodies[0]), {}, op.carries, carries_of(op) - op.carries, {}};
  const auto is_nested = [](const Primitive& primitive) { return std::holds_alternative<Sweeps>(primitive); };
  if (all[0].device == cpu || effects_of(op).any() ||
      bytes_of(part_of(sweeps.operands, 0, carries_of(op))) > max_thread_bytes ||
      std::ranges::any_of(bodies, [&](const GraphPtr& body) { return any_primitive(*body, is_nested); }))
    return nullptr;
  for (std::size_t i = 0; i < all.size(); ++i)
    sweeps.is_batched.push_back(!op.is_ragged() || i == 0 || all[i].shape.size() > sweeps.operands[i].shape.size());

  const std::int64_t examples = op.is_ragged() ? all[Sweeps::example_steps].shape[0] : 1;
  for (const GraphPtr& body : bodies) {
    const SweepWork step(*body, op.carries);
    std::optional<compiler::Program> program = program_for_thread(*step.graph, examples);
    if (!program) return nullptr;
    sweeps.bodies.push_back({std::move(*program), step.reads, step.writes});
  }
  const auto kernel = std::make_shared<const SweepsKernel>(std::move(sweeps), op.is_ragged());
  return [kernel](const TensorList& operands) { return kernel->run(operands); };
}

BatchFunction with_thread_per_example(const Graph& graph, const Flags& is_batched) {
  constexpr std::int64_t guessed_examples = 1024;
  const std::optional<compiler::Program> program =
      graph.effects.any() ? none : program_for_thread(graph, guessed_examples);
  if (!program) return nullptr;
  const TypeList types = output_types(graph);
  const auto kernel = std::make_shared<LoadedKernel>(
      cuda_c::print_examples(*program, input_types(graph), is_batched, types), graph.type(graph.inputs[0]).device);
  kernel->add_constants(*program);
  return [kernel, types](const TensorList& inputs, std::int64_t examples) {
    auto results = list_of<TensorList>(types, [&](const TensorType& type) {
      return gpu::empty({inserted(type.shape, 0, examples), type.dtype, type.device});
    });
    kernel->launch(cuda_c::grid_for(examples), chain(inputs, results), {examples});
    for (const Tensor& result : results) gpu::note_written(result, Inputs(inputs));
    return results;
  };
}

}  // namespace lamina::detail
