#include "src/runtime/executable.hpp"

#include <chrono>

#include "lamina/device.hpp"
#include "src/core/buffer_pool.hpp"
#include "src/core/dense.hpp"
#include "src/core/fail.hpp"
#include "src/cpu/shape.hpp"
#include "src/dispatch/executor.hpp"
#include "src/dispatch/layer.hpp"
#include "src/graph/text.hpp"
#include "src/runtime/native_program.hpp"

namespace lamina::detail {
namespace {

// A profile is the mean of as many runs as take this long.
constexpr std::chrono::milliseconds profile_time{200};

// The arrays and the workspace of one run on tensors.
class TensorRun {
 public:
  TensorRun(const Graph& graph, const Inputs& tensors, std::size_t workspace_bytes)
      : pooled_bytes_(workspace_bytes > sizeof small_ ? workspace_bytes : 0) {
    for (const Tensor& tensor : tensors)
      inputs.push_back(
          dense(dense(tensor).is_row_major ? tensor : copies_.emplace_back(host::row_major_copy(tensor))).data);
    for (const Var output : graph.outputs)
      outputs.push_back(dense(results.emplace_back(Dense::empty(graph.type(output)))).data);
    if (pooled_bytes_ > 0) workspace = static_cast<std::byte*>(allocate_buffer(pooled_bytes_));
  }
  TensorRun(const TensorRun&) = delete;
  TensorRun& operator=(const TensorRun&) = delete;
  ~TensorRun() {
    if (pooled_bytes_ > 0) free_buffer(workspace, pooled_bytes_);
  }

  SmallVector<const void*, 32> inputs;
  SmallVector<void*, 32> outputs;
  TensorList results;
  std::byte* workspace = small_;

 private:
  TensorList copies_;
  std::size_t pooled_bytes_;
  alignas(64) std::byte small_[16384];
};

}  // namespace

Executable::Executable(GraphPtr graph, [[maybe_unused]] Purpose purpose) : graph_(std::move(graph)) {
  if constexpr (LAMINA_HAS_LLVM)
    if (compiler::can_generate_machine_code()) native_ = std::make_unique<const Native>(*graph_, purpose);
}

Executable::~Executable() = default;

bool Executable::can_be_native() {
  if constexpr (LAMINA_HAS_LLVM) return compiler::can_generate_machine_code();
  else return false;
}

bool Executable::is_parallel() const { return native_ && native_->is_parallel; }

std::size_t Executable::workspace_bytes(int workers) const { return native_ ? native_->workspace_bytes(workers) : 0; }

bool Executable::run(const void* const* inputs, void* const* outputs, std::byte* workspace, int workers) const {
  if (native_) return native_->run(inputs, outputs, workspace, workers);
  run_on_executor(inputs, outputs);
  return true;
}

void Executable::run_on_executor(const void* const* inputs, void* const* outputs) const {
  const ScopedValue<Layer*> not_recording(tracing.capturing_layer, nullptr);
  const auto borrowed = [&](Var var, const void* data) {
    return Dense::borrowed(graph_->type(var).shape, graph_->type(var).dtype, data);
  };
  TensorList arguments;
  for (const Var input : graph_->inputs) {
    const Tensor argument = borrowed(input, *inputs++);
    arguments.push_back(graph_->effects.calls_user ? host::row_major_copy(argument) : argument);
  }
  const TensorList results = detail::run(*graph_, arguments);
  for (std::size_t i = 0; i < results.size(); ++i)
    host::copy_into(borrowed(graph_->outputs[i], outputs[i]), results[i]);
}

TensorList Executable::operator()(const Inputs& inputs) const {
  if (native_) {
    const int workers = native_->is_parallel ? num_threads() : 1;
    TensorRun run(*graph_, inputs, native_->workspace_bytes(workers));
    if (native_->run(run.inputs.data(), run.outputs.data(), run.workspace, workers)) return std::move(run.results);
  }
  return detail::run(*graph_, inputs);
}

std::string Executable::report(const Inputs* inputs) const {
  if (!native_)
    return "this build has no LLVM, so each of these primitives runs on its own kernel:\n" + to_text(*graph_);
  if (inputs == nullptr) return compiler::to_text(native_->program);

  const TensorRun run(*graph_, *inputs, native_->workspace_bytes(1));
  const auto run_once = [&](compiler::StepSeconds* seconds) {
    if (!native_->run(run.inputs.data(), run.outputs.data(), run.workspace, 1, seconds))
      run_on_executor(run.inputs.data(), run.outputs.data());
  };
  run_once(nullptr);  // Fresh pages would count against the first steps.
  compiler::StepSeconds seconds;
  double runs = 0;
  for (const auto end = std::chrono::steady_clock::now() + profile_time;
       runs == 0 || std::chrono::steady_clock::now() < end; ++runs)
    run_once(&seconds);
  for (auto& [step, total] : seconds) total /= runs;
  return compiler::to_text(native_->program, &seconds);
}

}  // namespace lamina::detail
