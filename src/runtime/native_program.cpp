#include "src/runtime/native_program.hpp"

#include <chrono>
#include <exception>
#include <range/v3/view/zip.hpp>

#include "lamina/device.hpp"
#include "src/compiler/compile.hpp"
#include "src/core/buffer_pool.hpp"
#include "src/core/dense.hpp"
#include "src/core/fail.hpp"
#include "src/core/rounding.hpp"
#include "src/core/traps.hpp"
#include "src/cpu/elementwise.hpp"
#include "src/cpu/parallel.hpp"
#include "src/cpu/shape.hpp"
#include "src/dispatch/bind.hpp"
#include "src/dispatch/layer.hpp"
#include "src/primitives/user_functions.hpp"

namespace lamina::detail {
namespace {

using namespace compiler;
using Clock = std::chrono::steady_clock;

// About a second of LLVM's time. A Kernel is made ahead of its runs, and may take longer.
constexpr double jit_budget = 25e3, kernel_budget = 16 * jit_budget;

Target host_target(Executable::Purpose purpose, std::optional<double> compile_budget = none) {
  const bool is_kernel = purpose == Executable::Purpose::Buffers;
  return {.vector_bytes = host::vector_bytes(),
          .has_library = true,
          .outputs_are_aligned = !is_kernel,
          .may_allocate = !is_kernel,
          .caches = host_caches(),
          .compile_budget = compile_budget.value_or(is_kernel ? kernel_budget : jit_budget)};
}

const void* vector_function(const Instruction& instruction) {
  host::ElementKernels& all = host::element_kernels();
  host::KernelsByDType& kernels =
      instruction.opcode == Opcode::Unary ? all[UnaryFn{instruction.function}] : all[BinaryFn{instruction.function}];
  return kernels[instruction.dtype].vector_function;
}

bool has_parallel_tiles(const Block& block) {
  return std::ranges::any_of(block, [](const Step& step) {
    const auto* tiles = std::get_if<Tiles>(&step.what);
    return tiles != nullptr
               ? tiles->is_parallel
               : std::ranges::any_of(blocks_of(step), [](const Block* inner) { return has_parallel_tiles(*inner); });
  });
}

bool is_worth_threads(const host::BlockedConvolution& blocked) {
  return blocked.tasks() > 1 && blocked.tasks() >= host::parallel_threshold / blocked.cost_per_task();
}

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

struct NativeProgram::Run : Frame {
  Run(const NativeProgram& owner, const Frame& frame, int worker_count)
      : Frame(frame), native(owner), workers(worker_count) {}

  bool operator()(OnError on_error) {
    const HeldTraps
        held;  // Machine code computes in spare lanes, and ahead of the checks and loops that guard a value.
    std::construct_at(&failure());
    if (seconds != nullptr) last_step = Clock::now();
    run_steps(native.code_.entry, this, local(0), nullptr, 0, 0);
    if (has_failed() && on_error == OnError::Throw) raise(native.ranks_.failure_at(failure().rank, failure().words));
    if (error) std::rethrow_exception(error);
    return !has_failed();
  }

  // Between loops over tiles, the first worker has the first failure of all.
  WorkerFailure& failure(std::int64_t worker = 0) const {
    return *reinterpret_cast<WorkerFailure*>(shared + native.workspace_bytes(static_cast<int>(worker)));
  }
  std::byte* local(std::int64_t worker) const { return reinterpret_cast<std::byte*>(&failure(worker) + 1); }
  bool has_failed() const { return failure().rank != no_failure; }

  // The address is fixed, and not local.
  std::byte* memory_at(const Address& address) const {
    const Location location = native.program_.locate(address);
    const void* start = shared;
    if (location.storage == Storage::Input) start = inputs[location.slot];
    if (location.storage == Storage::Output) start = outputs[location.slot];
    if (location.storage == Storage::Constant) start = dense(native.program_.constants[location.slot]).data;
    return static_cast<std::byte*>(const_cast<void*>(start)) + location.offset.constant * size_of(location.dtype);
  }
  Tensor tensor_at(const Address& address, const TensorType& type) const {
    return Dense::borrowed(type.shape, type.dtype, memory_at(address));
  }

  // Calls work(part) for each part, on all the threads or none: OpenMP allocates when the size of its team changes.
  void for_each_part(std::int64_t parts, FunctionRef<void(std::int64_t)> work) const {
    host::parallel_for(parts > 1 ? workers : 1, host::parallel_threshold, [&](std::int64_t first, std::int64_t last) {
      const HeldTraps held;
      for (std::int64_t part = first; part < std::min(last, parts); ++part) work(part);
    });
  }

  void convolve(const host::BlockedConvolution& blocked, const Call& step) const {
    const host::BlockedConvolution::Arrays arrays{memory_at(step.operands[0]), memory_at(step.operands[1]),
                                                  memory_at(step.results[0])};
    const std::int64_t parts = is_worth_threads(blocked) ? std::min<std::int64_t>(workers, blocked.tasks()) : 1;
    for_each_part(parts, [&](std::int64_t part) {
      blocked.run(blocked.tasks() * part / parts, blocked.tasks() * (part + 1) / parts, arrays,
                  local(part) + native.program_.local_bytes);
    });
  }

  static std::int32_t call(Frame* frame, const Call* step) noexcept {
    Run& run = *static_cast<Run*>(frame);
    if (run.has_failed() && effects_of(step->primitive).any()) return 1;
    if (const auto planned = run.native.convolutions_.find(step); planned != run.native.convolutions_.end()) {
      run.convolve(planned->second, *step);
      return 0;
    }
    try {
      const ScopedValue<Layer*> not_recording(tracing.capturing_layer, nullptr);
      const auto* external = std::get_if<External>(&step->primitive);
      TensorList operands;
      for (const auto [address, type] : ranges::views::zip(step->operands, step->operand_types)) {
        const Tensor operand = run.tensor_at(address, type);
        operands.push_back(external != nullptr && external->function->may_keep_arguments ? host::row_major_copy(operand)
                                                                                         : operand);
      }
      const TensorList results = bind_all(step->primitive, operands);
      for (const auto [address, result] : ranges::views::zip(step->results, results))
        host::copy_into(run.tensor_at(address, type_of(result)), result);
      return 0;
    } catch (...) {
      run.error = std::current_exception();
      return 1;
    }
  }

  static void run_tiles(Frame* frame, const Tiles* tiles, StepsFunction work, StepsFunction finish,
                        const std::int64_t* bound) noexcept {
    const Run& run = *static_cast<Run*>(frame);
    const std::int64_t extent = run.native.program_.extents[tiles->axis];
    const std::int64_t grains = ceil_div(extent, tiles->grain);
    const std::int64_t parts = std::min({std::int64_t{run.workers}, grains, tiles->most_workers});
    const auto start = [&](std::int64_t part) { return std::min(grains * part / parts * tiles->grain, extent); };
    // Each worker knows of an earlier failure, after which an inner loop must not run.
    for (std::int64_t part = 1; part < parts; ++part) std::construct_at(&run.failure(part), run.failure());
    run.for_each_part(parts, [&](std::int64_t part) {
      run_steps(work, frame, run.local(part), bound, start(part), start(part + 1));
    });
    for (std::int64_t part = 0; part < parts; ++part) {
      run_steps(finish, frame, run.local(part), bound, 0, 0);
      if (run.failure(part).rank < run.failure().rank) run.failure() = run.failure(part);
    }
  }

  static void after_step(Frame* frame, const Step* step) noexcept {
    Run& run = *static_cast<Run*>(frame);
    if (run.seconds == nullptr) return;
    const Clock::time_point now = Clock::now();
    (*run.seconds)[step] += std::chrono::duration<double>(now - std::exchange(run.last_step, now)).count();
  }

  const NativeProgram& native;
  int workers;
  StepSeconds* seconds = nullptr;  // If set, it gets the time of each step.
  Clock::time_point last_step;
  std::exception_ptr error;
};

NativeProgram::NativeProgram(GraphPtr its_graph, Purpose purpose, std::optional<double> compile_budget)
    : Executable(std::move(its_graph)),
      program_(compile_graph(graph(), host_target(purpose, compile_budget))),
      is_parallel_(has_parallel_tiles(program_.steps)) {
  const Target target = host_target(purpose);
  std::size_t scratch_bytes = 0;
  plan_convolutions(program_.steps);
  for (const auto& [call, blocked] : convolutions_) {
    scratch_bytes = std::max(scratch_bytes, blocked.scratch_bytes());
    is_parallel_ |= is_worth_threads(blocked);
  }
  const Runtime runtime{
      .vector_bytes = target.vector_bytes,
      .vector_registers = target.vector_registers,
      .ranks = ranks_,
      .vector_function = vector_function,
      .vector_sine_and_cosine =
          [](DType dtype) { return host::element_kernels().sine_and_cosine[dtype].vector_function; },
      .plan_product =
          [&](const Product& product, const Tiles* tiles) {
            scratch_bytes = std::max(scratch_bytes, products_.emplace_back(program_, product, tiles).scratch_bytes());
            return &products_.back();
          },
      .multiply = [](const void* plan,
                     auto... arguments) { static_cast<const NativeProduct*>(plan)->run(arguments...); },
      .plan_interpreted =
          [&](std::span<const Step> steps, const Tiles* tiles, const Axes& bound) {
            std::vector<InterpretedNest>& nests = interpreted_.emplace_back();
            for (const Step& step : steps) {
              nests.emplace_back(program_, ranks_, std::get<Nest>(step.what), tiles, bound);
              scratch_bytes = std::max(scratch_bytes, nests.back().scratch_bytes());
            }
            return &nests;
          },
      .interpret =
          [](const void* plan, Frame* frame, auto... arguments) {
            for (const InterpretedNest& nest : *static_cast<const std::vector<InterpretedNest>*>(plan))
              nest.run(*frame, arguments...);
          },
      .call = Run::call,
      .run_tiles = Run::run_tiles,
      .after_step = purpose == Purpose::Profile ? Run::after_step : nullptr};
  if constexpr (LAMINA_HAS_LLVM) code_ = generate_machine_code(program_, runtime);
  worker_bytes_ = program_.local_bytes + round_up(scratch_bytes, 64) + sizeof(WorkerFailure);
}

void NativeProgram::plan_convolutions(const Block& block) {
  for (const Step& step : block) {
    if (const auto* call = std::get_if<Call>(&step.what))
      if (const auto* op = std::get_if<Convolution>(&call->primitive))
        convolutions_.try_emplace(call, *op, call->operand_types[0], call->operand_types[1]);
    for (const Block* inner : blocks_of(step)) plan_convolutions(*inner);
  }
}

bool NativeProgram::run(const void* const* inputs, void* const* outputs, std::byte* workspace, int workers,
                        OnError on_error) const {
  return Run(*this, {inputs, outputs, workspace}, workers)(on_error);
}

TensorList NativeProgram::operator()(const Inputs& inputs) const {
  const int workers = is_parallel_ ? num_threads() : 1;
  TensorRun arrays(graph(), inputs, workspace_bytes(workers));
  run(arrays.inputs.data(), arrays.outputs.data(), arrays.workspace, workers, OnError::Throw);
  return std::move(arrays.results);
}

std::string NativeProgram::report(const Inputs* inputs) const {
  if (inputs == nullptr) return to_text(program_);
  const TensorRun arrays(graph(), *inputs, workspace_bytes(1));
  Run timed(*this, {arrays.inputs.data(), arrays.outputs.data(), arrays.workspace}, 1);
  timed(OnError::Throw);  // Fresh pages would count against the first steps.
  StepSeconds seconds;
  timed.seconds = &seconds;
  double runs = 0;
  for (const auto end = Clock::now() + profile_time; runs == 0 || Clock::now() < end; ++runs) timed(OnError::Throw);
  for (auto& [step, total] : seconds) total /= runs;
  return to_text(program_, &seconds);
}

}  // namespace lamina::detail
