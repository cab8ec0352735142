// The members of Kernel and Workspace.
#include <complex>

#include "src/core/dense.hpp"
#include "src/core/dtypes.hpp"
#include "src/cpu/parallel.hpp"
#include "src/cuda/checks.hpp"
#include "src/dispatch/complex.hpp"
#include "src/dispatch/lazy_constants.hpp"
#include "src/runtime/kernel/memory.hpp"

namespace lamina {
namespace {

using namespace detail;

bool run_in(KernelMemory* memory, const CompiledKernel& kernel, std::span<const InputBuffer> inputs,
            std::span<const OutputBuffer> outputs, OnError on_error) {
  if (memory == nullptr) return refuse<ValueError>(on_error, "the workspace has been moved from");
  if (!memory->serves(kernel))
    return refuse<ValueError>(on_error,
                              "the workspace belongs to another kernel; make one with this one's workspace()");
  return with_errors_held([&] { return memory->run(inputs, outputs, on_error); });
}

OutputBuffer elements_of(const Tensor& fresh) {
  const auto as = [&]<class T>() -> OutputBuffer {
    return std::span(dense(fresh).elements<T>(), static_cast<std::size_t>(fresh.numel()));
  };
  if (!is_complex(fresh.dtype())) return with_element_type(fresh.dtype(), as);
  return with_floating_type(real_dtype(fresh.dtype()),
                            [&]<class T>() { return as.template operator()<std::complex<T>>(); });
}

// As on the CPU, the call itself throws the error of a failed check.
std::vector<Tensor> run_on_gpu(const CompiledKernel& kernel, TensorList inputs, std::int64_t examples) {
  for (const BufferType& type : kernel.outputs) require_valid_rank(rank_of(type.shape) + (type.is_batched ? 1 : 0));
  const ScopedValue<Layer*> not_recording(tracing.capturing_layer, nullptr);
  for (Tensor& input : inputs) input = computed(is_complex(input.dtype()) ? interleaved(input) : input);
  TensorList results = kernel.is_batched ? kernel.run_batch(inputs, examples) : (*kernel.executable)(Inputs(inputs));
  if (kernel.executable->graph().effects.throws) gpu::raise_own_failure();
  for (std::size_t i = 0; i < results.size(); ++i)
    if (is_complex(kernel.outputs[i].dtype)) results[i] = from_interleaved(results[i]);
  return {results.begin(), results.end()};
}

}  // namespace

Workspace::Workspace(std::unique_ptr<KernelMemory> memory) : memory_(std::move(memory)) {}
Workspace::Workspace(Workspace&& other) noexcept = default;
Workspace& Workspace::operator=(Workspace&& other) noexcept = default;
Workspace::~Workspace() = default;

const std::vector<BufferType>& Kernel::inputs() const { return compiled_->inputs; }
const std::vector<BufferType>& Kernel::outputs() const { return compiled_->outputs; }

const SparsePattern* Kernel::pattern() const { return compiled_->pattern.get(); }

bool Kernel::is_native() const { return compiled_->executable->is_native(); }

std::string Kernel::plan() const {
  const std::string steps = compiled_->executable->report(nullptr);
  const std::string once = compiled_->prologue ? "once:\n" + compiled_->prologue->report(nullptr) : "";
  if (compiled_->is_batched && compiled_->device != cpu) return "for one example:\n" + steps;
  return compiled_->is_batched ? text("{}for each tile of {} examples:\n{}", once, compiled_->tile, steps) : steps;
}

Workspace Kernel::workspace(const WorkspaceOptions& options) const {
  const ErrorContext context("Kernel::workspace");
  if (compiled_->device != cpu)
    fail<DeviceError>("a kernel on {} does not run on buffers; call it with tensors", compiled_->device);
  const int threads = options.threads.value_or(num_threads());
  if (threads < 1) fail<ValueError>("threads must be at least 1, got {}", threads);
  auto memory = std::make_unique<KernelMemory>(compiled_, std::min(threads, num_threads()));
  // Starting the threads allocates, so it is not left to the first run.
  host::parallel_for(memory->threads(), host::parallel_threshold, [](std::int64_t, std::int64_t) {});
  return Workspace(std::move(memory));
}

void Kernel::run(BufferList<InputBuffer> inputs, BufferList<OutputBuffer> outputs, Workspace& work) const {
  const ErrorContext context("Kernel::run");
  run_in(work.memory_.get(), *compiled_, inputs.items, outputs.items, OnError::Throw);
}

bool Kernel::try_run(BufferList<InputBuffer> inputs, BufferList<OutputBuffer> outputs, Workspace& work) const noexcept {
  // The other ranks hear of a failure only if they wait for this one.
  const bool communicates = compiled_->executable->graph().effects.communicates;
  const ScopedValue holding(errors_are_held, errors_are_held || !communicates);
  try {
    return run_in(work.memory_.get(), *compiled_, inputs.items, outputs.items,
                  communicates ? OnError::Throw : OnError::ReturnFalse);
  } catch (...) {
    return false;
  }
}

std::vector<Tensor> Kernel::call(const TensorList& leaves) const {
  const ErrorContext context("Kernel");
  const std::vector<InputBuffer> inputs(leaves.begin(), leaves.end());
  Binding binding(*compiled_);
  binding.bind_inputs(inputs, OnError::Throw);
  if (compiled_->device != cpu) return run_on_gpu(*compiled_, leaves, binding.examples);

  std::vector<Tensor> results;
  std::vector<OutputBuffer> outputs;
  for (const BufferType& type : compiled_->outputs) {
    require_valid_rank(rank_of(type.shape) + (type.is_batched ? 1 : 0));
    results.push_back(
        Dense::empty(type.is_batched ? inserted(type.shape, 0, binding.examples) : type.shape, type.dtype));
    outputs.push_back(elements_of(results.back()));
  }
  KernelMemory memory(compiled_, num_threads());
  run_in(&memory, *compiled_, inputs, outputs, OnError::Throw);
  std::ranges::transform(results, results.begin(), from_stored);
  return results;
}

}  // namespace lamina
