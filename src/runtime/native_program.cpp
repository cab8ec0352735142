#include "src/runtime/native_program.hpp"

#include <chrono>
#include <exception>

#include "src/compiler/compile.hpp"
#include "src/core/dense.hpp"
#include "src/core/fail.hpp"
#include "src/core/rounding.hpp"
#include "src/core/traps.hpp"
#include "src/cpu/elementwise.hpp"
#include "src/cpu/parallel.hpp"
#include "src/cpu/shape.hpp"
#include "src/dispatch/bind.hpp"
#include "src/dispatch/layer.hpp"

namespace lamina::detail {
namespace {

using namespace compiler;
using Clock = std::chrono::steady_clock;

const void* vector_function(const Instruction& instruction) {
  return instruction.opcode == Opcode::Unary ? host::vector_function(UnaryFn{instruction.function}, instruction.dtype)
                                             : host::vector_function(BinaryFn{instruction.function}, instruction.dtype);
}

bool has_parallel_tiles(const Block& block) {
  return std::ranges::any_of(block, [](const Step& step) {
    const auto* tiles = std::get_if<Tiles>(&step.what);
    return tiles != nullptr
               ? tiles->is_parallel
               : std::ranges::any_of(blocks_of(step), [](const Block* inner) { return has_parallel_tiles(*inner); });
  });
}

}  // namespace

struct Executable::Native::Run : Frame {
  std::byte* local(std::int64_t worker) const { return shared + native.workspace_bytes(static_cast<int>(worker)); }

  // The address is fixed, and not local.
  Tensor tensor_at(const Address& address, const TensorType& type) const {
    const Location location = native.program.locate(address);
    const void* start = shared;
    if (location.storage == Storage::Input) start = inputs[location.slot];
    if (location.storage == Storage::Output) start = outputs[location.slot];
    if (location.storage == Storage::Constant) start = dense(native.program.constants[location.slot]).data;
    return Dense::borrowed(type.shape, type.dtype,
                           static_cast<const std::byte*>(start) + location.offset.constant * size_of(type.dtype));
  }

  static std::int32_t call(Frame* frame, const Call* step) noexcept {
    Run& run = *static_cast<Run*>(frame);
    try {
      const ScopedValue<Layer*> not_recording(tracing.capturing_layer, nullptr);
      TensorList operands;
      for (std::size_t i = 0; i < step->operands.size(); ++i) {
        const Tensor operand = run.tensor_at(step->operands[i], step->operand_types[i]);
        // The user's function may keep what it is given.
        operands.push_back(std::holds_alternative<External>(step->primitive) ? host::row_major_copy(operand) : operand);
      }
      const TensorList results = bind_all(step->primitive, operands);
      for (std::size_t i = 0; i < results.size(); ++i)
        host::copy_into(run.tensor_at(step->results[i], type_of(results[i])), results[i]);
      return 0;
    } catch (...) {
      run.error = std::current_exception();
      return 1;
    }
  }

  static void run_tiles(Frame* frame, const Tiles* tiles, StepsFunction work, StepsFunction finish,
                        const std::int64_t* bound) noexcept {
    const Run& run = *static_cast<Run*>(frame);
    const std::int64_t extent = run.native.program.extents[tiles->axis];
    const std::int64_t grains = ceil_div(extent, tiles->grain);
    const std::int64_t parts = std::min<std::int64_t>(run.workers, grains);
    const auto start = [&](std::int64_t part) { return std::min(grains * part / parts * tiles->grain, extent); };
    // All the threads or none: OpenMP allocates when the size of its team changes.
    host::parallel_for(parts > 1 ? run.workers : 1, host::parallel_threshold,
                       [&](std::int64_t first, std::int64_t last) {
                         const HeldTraps held;
                         for (std::int64_t part = first; part < std::min(last, parts); ++part)
                           run_steps(work, frame, run.local(part), bound, start(part), start(part + 1));
                       });
    for (std::int64_t part = 0; part < parts; ++part) run_steps(finish, frame, run.local(part), bound, 0, 0);
  }

  static void after_step(Frame* frame, const Step* step) noexcept {
    Run& run = *static_cast<Run*>(frame);
    if (run.seconds == nullptr) return;
    const Clock::time_point now = Clock::now();
    (*run.seconds)[step] += std::chrono::duration<double>(now - std::exchange(run.last_step, now)).count();
  }

  const Native& native;
  int workers;
  StepSeconds* seconds;
  Clock::time_point last_step{};
  std::exception_ptr error{};
};

Executable::Native::Native(const Graph& graph, Purpose purpose)
    : program(compile_graph(graph, {host::vector_bytes(), true, purpose != Purpose::Buffers})),
      is_parallel(has_parallel_tiles(program.steps)) {
  std::size_t scratch_bytes = 0;
  const Runtime runtime{
      .vector_bytes = host::vector_bytes(),
      .vector_function = vector_function,
      .vector_sine_and_cosine = host::vector_sine_and_cosine,
      .plan_product =
          [&](const Product& product, const Tiles* tiles) {
            scratch_bytes = std::max(scratch_bytes, products_.emplace_back(program, product, tiles).scratch_bytes());
            return &products_.back();
          },
      .multiply = [](const void* plan,
                     auto... arguments) { static_cast<const NativeProduct*>(plan)->run(arguments...); },
      .call = Run::call,
      .run_tiles = Run::run_tiles,
      .after_step = purpose == Purpose::Profile ? Run::after_step : nullptr};
  if constexpr (LAMINA_HAS_LLVM) code_ = generate_machine_code(program, runtime);
  worker_bytes_ = program.local_bytes + round_up(scratch_bytes, 64);
}

bool Executable::Native::run(const void* const* inputs, void* const* outputs, std::byte* workspace, int workers,
                             StepSeconds* seconds) const {
  const HeldTraps held;  // Machine code computes in spare lanes, and ahead of the checks and loops that guard a value.
  Run run{{inputs, outputs, workspace}, *this, workers, seconds};
  if (seconds != nullptr) run.last_step = Clock::now();
  if (run_steps(code_.entry, &run, run.local(0), nullptr, 0, 0) != 0 && !has_failed(workspace))
    std::rethrow_exception(run.error);
  return !has_failed(workspace);
}

bool Executable::Native::has_failed(const std::byte* workspace) const {
  if (!program.status) return false;
  return reinterpret_cast<const std::int32_t*>(workspace)[program.buffers[program.status->buffer].start.constant] !=
         all_passed;
}

}  // namespace lamina::detail
