#include "src/runtime/native_program.hpp"

#include <dlfcn.h>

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
#include "src/cpu/fourier.hpp"
#include "src/cpu/parallel.hpp"
#include "src/cpu/processor.hpp"
#include "src/cpu/shape.hpp"
#include "src/dispatch/bind.hpp"
#include "src/dispatch/layer.hpp"
#include "src/primitives/user_functions.hpp"
#include "src/runtime/code_generator.hpp"

namespace lamina::detail {
namespace {

using namespace compiler;
using Clock = std::chrono::steady_clock;

// About a second of LLVM's time. A Kernel is made ahead of its runs, and may take longer.
constexpr double jit_budget = 25e3, kernel_budget = 16 * jit_budget;

Target host_target(Executable::Purpose purpose, std::optional<double> compile_budget) {
  const bool is_kernel = purpose == Executable::Purpose::Buffers;
  return {.vector_bytes = host::vector_bytes(),
          .has_library = true,
          .outputs_are_aligned = !is_kernel,
          .may_allocate = !is_kernel,
          .caches = host_caches(),
          .compile_budget = compile_budget.value_or(is_kernel ? kernel_budget : jit_budget)};
}

NativeCode compile_for_host(const Graph& graph, Executable::Purpose purpose, std::optional<double> compile_budget) {
  const Target target = host_target(purpose, compile_budget);
  NativeCode code{host::best_isa(), compile_graph(graph, target), {}};
  code.machine_code =
      machine_code_for(code.program, {std::string(host::processor_of(code.isa).features), target.vector_bytes,
                                      target.vector_registers, purpose == Executable::Purpose::Profile});
  return code;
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
    run_steps(native.loaded_->entry(), this, local(0), nullptr, 0, 0);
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

  static std::int32_t call(Frame* frame, const Step* its_step) noexcept {
    Run& run = *static_cast<Run*>(frame);
    const auto* step = std::get_if<Call>(&its_step->what);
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
      if (const auto* fft = std::get_if<Fft>(&step->primitive)) {  // A copy would add half to its time.
        const Tensor result = run.tensor_at(step->results[0], result_type(*fft, step->operand_types[0]));
        host::transform_into(result, *fft, operands[0]);
        return 0;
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

  static void run_tiles(Frame* frame, const Step* step, StepsFunction work, StepsFunction finish,
                        const std::int64_t* bound) noexcept {
    const Run& run = *static_cast<Run*>(frame);
    const auto* tiles = std::get_if<Tiles>(&step->what);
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

  static void multiply(const NativeProduct* product, const void* a, const void* b, void* c, std::int64_t tile_size,
                       std::byte* local) {
    product->run(a, b, c, tile_size, local);
  }

  static void interpret(const std::vector<InterpretedNest>* nests, Frame* frame, std::byte* local,
                        const std::int64_t* bound, std::int64_t first, std::int64_t last) {
    for (const InterpretedNest& nest : *nests) nest.run(*frame, local, bound, first, last);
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

NativeProgram::NativeProgram(const GraphPtr& its_graph, Purpose purpose, std::optional<double> compile_budget)
    : NativeProgram(its_graph, compile_for_host(*its_graph, purpose, compile_budget)) {}

NativeProgram::NativeProgram(GraphPtr its_graph, NativeCode its_code)
    : Executable(std::move(its_graph)), code_(std::move(its_code)) {
  const std::vector<PlacedStep> steps = steps_in_order(program_.steps);
  host::ElementKernels functions = host::element_kernels_of(code_.isa);
  std::vector<const void*> addresses;
  addresses.reserve(code_.machine_code.imports.size());
  for (const Import& import : code_.machine_code.imports) addresses.push_back(address_of(import, steps, functions));
  loaded_.emplace(code_.machine_code, addresses);

  std::size_t scratch_bytes = 0;
  for (const auto [step, around] : steps) {
    if (const auto* tiles = std::get_if<Tiles>(&step->what)) is_parallel_ |= tiles->is_parallel;
    const auto* call = std::get_if<Call>(&step->what);
    const auto* op = call != nullptr ? std::get_if<Convolution>(&call->primitive) : nullptr;
    if (op == nullptr) continue;
    const auto& blocked =
        convolutions_.try_emplace(call, *op, call->operand_types[0], call->operand_types[1]).first->second;
    scratch_bytes = std::max(scratch_bytes, blocked.scratch_bytes());
    is_parallel_ |= is_worth_threads(blocked);
  }
  for (const NativeProduct& product : products_) scratch_bytes = std::max(scratch_bytes, product.scratch_bytes());
  for (const auto& nests : interpreted_)
    for (const InterpretedNest& nest : nests) scratch_bytes = std::max(scratch_bytes, nest.scratch_bytes());
  worker_bytes_ = program_.local_bytes + round_up(scratch_bytes, 64) + sizeof(WorkerFailure);
}

const void* NativeProgram::address_of(const Import& import, std::span<const PlacedStep> steps,
                                      host::ElementKernels& functions) {
  using Kind = Import::Kind;
  const IntList& at = import.arguments;
  const auto erased = [](auto* function) { return reinterpret_cast<const void*>(function); };
  switch (import.kind) {
    case Kind::Constant: return dense(program_.constants[at[0]]).data;
    case Kind::Step: return steps[at[0]].step;
    case Kind::ProductPlan:
      return &products_.emplace_back(program_, std::get<Product>(steps[at[0]].step->what), steps[at[0]].tiles);
    case Kind::InterpreterPlan: {
      std::vector<InterpretedNest>& nests = interpreted_.emplace_back();
      for (const auto [step, tiles] : steps.subspan(at[0], at[1]))
        nests.emplace_back(program_, ranks_, std::get<Nest>(step->what), tiles, sublist(at, 2), code_.isa);
      return &nests;
    }
    case Kind::Multiply: return erased(Run::multiply);
    case Kind::Interpret: return erased(Run::interpret);
    case Kind::Call: return erased(Run::call);
    case Kind::RunTiles: return erased(Run::run_tiles);
    case Kind::AfterStep: return erased(Run::after_step);
    case Kind::UnaryFunction: return functions[static_cast<UnaryFn>(at[0])][static_cast<DType>(at[1])].vector_function;
    case Kind::BinaryFunction:
      return functions[static_cast<BinaryFn>(at[0])][static_cast<DType>(at[1])].vector_function;
    case Kind::SineAndCosine: return functions.sine_and_cosine[static_cast<DType>(at[0])].vector_function;
    case Kind::Library: break;
  }
  const void* function = dlsym(RTLD_DEFAULT, import.name.c_str());
  if (function == nullptr) fail<DeviceError>("the machine code calls {}, which the C library lacks", import.name);
  return function;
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
