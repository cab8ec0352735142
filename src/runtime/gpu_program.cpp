#include "src/runtime/gpu_program.hpp"

#include <range/v3/view/zip.hpp>

#include "src/compiler/compile.hpp"
#include "src/compiler/ir/plan_text.hpp"
#include "src/core/dtypes.hpp"
#include "src/core/fail.hpp"
#include "src/cuda/checks.hpp"
#include "src/cuda/devices.hpp"
#include "src/cuda/elementwise.hpp"
#include "src/cuda/products.hpp"
#include "src/cuda/shape.hpp"
#include "src/dispatch/bind.hpp"
#include "src/dispatch/devices.hpp"
#include "src/dispatch/layer.hpp"
#include "src/primitives/user_functions.hpp"

namespace lamina::detail {
namespace {

using namespace compiler;
using cuda_c::FailureSlot;

constexpr std::size_t max_recordings = 4;  // Of one step.

// The axes of a Product by their part in it, each list with the outermost in memory first.
struct ProductAxes {
  ProductAxes(const Axes& all, const Affine& a, const Affine& b, const Affine& c) {
    Axes order = all;
    std::ranges::sort(order, std::greater(),
                      [&](Axis axis) { return std::pair(c.factor_of(axis), std::abs(a.factor_of(axis))); });
    for (const Axis axis : order) {
      if (c.factor_of(axis) == 0) depth.push_back(axis);
      else if (b.factor_of(axis) == 0) rows.push_back(axis);
      else (a.factor_of(axis) == 0 ? columns : batch).push_back(axis);
    }
  }

  Axes batch, rows, columns, depth;
};

}  // namespace

class GpuProgram::Run {
 public:
  Run(const GpuProgram& owner, const Inputs& inputs)
      : owner_(owner),
        program_(owner.program_),
        shared_(workspace(program_.shared_bytes)),
        local_(workspace(owner.module_.local_bytes)) {
    for (const Tensor& input : inputs) inputs_.push_back(gpu::row_major(input));
    for (const Var output : owner.graph().outputs) outputs.push_back(gpu::empty(owner.graph().type(output)));
    if (!program_.checks.empty())
      slot_ = gpu::filled_memory({{sizeof(FailureSlot) / sizeof(std::int64_t)}, int64, owner.device_}, no_failure);
    if (!owner.module_.controls.empty()) device_positions_ = workspace(program_.extents.size() * sizeof(std::int64_t));
  }

  void run(const Block& block) {
    for (const Step& step : block) {
      const auto control = owner_.module_.controls.find(&step);
      if (control == owner_.module_.controls.end())
        std::visit([this](const auto& what) { this->run(what); }, step.what);
      else if (control->second.is_replayed) replay(step);
      else run(std::get<Loop>(step.what), control->second.launch);
    }
  }

  // Whether a check has failed. The thread's queue then has it.
  bool queue_failure() {
    if (program_.checks.empty() || is_queued_) return is_queued_;
    const FailureSlot slot = *dense(transfer(slot_, cpu)).elements<FailureSlot>();
    if (slot.rank == no_failure) return false;
    gpu::queue_failure(owner_.device_, owner_.ranks_.failure_at(slot.rank, slot.words));
    return is_queued_ = true;
  }

  TensorList outputs;

 private:
  Tensor workspace(std::size_t bytes) const { return gpu::empty({{bytes / sizeof(double)}, float64, owner_.device_}); }

  std::byte* start_of(Storage storage, std::size_t slot) const {
    switch (storage) {
      case Storage::Input: return dense(inputs_[slot]).data;
      case Storage::Output: return dense(outputs[slot]).data;
      case Storage::Constant: return dense(owner_.constants_[slot]).data;
      case Storage::Local: return dense(local_).data;
      case Storage::Shared: break;
    }
    return dense(shared_).data;
  }

  // An axis that no loop has bound is at 0.
  std::byte* start_of(const Location& location) const {
    std::int64_t offset = location.offset.constant;
    for (const auto [axis, factor] : location.offset.terms)
      if (const auto bound = positions_.find(axis); bound != positions_.end()) offset += factor * bound->second;
    return start_of(location.storage, location.slot) + offset * element_bytes(location.dtype);
  }

  Tensor tensor_at(const Location& location, const Shape& shape) const {
    return Dense::in_device_memory({shape, location.dtype, owner_.device_}, start_of(location), nullptr);
  }

  Tensor view_along(const Location& location, const Axes& axes) const {
    Shape shape;
    Strides strides;
    for (const Axis axis : axes) {
      shape.push_back(program_.extents[axis]);
      strides.push_back(location.offset.factor_of(axis));
    }
    return Dense::view(tensor_at(location, {}), shape, strides);
  }

  template <Element T>
  T read(std::byte* place) const {
    return *dense(transfer(Dense::in_device_memory({{}, dtype_of<T>, owner_.device_}, place, nullptr), cpu))
                .template elements<T>();
  }

  std::vector<std::byte*> addresses_for(const cuda_c::Launch& kernel) const {
    std::vector<std::byte*> addresses;
    addresses.reserve(kernel.arrays.size() + 2);
    for (const auto& [storage, slot] : kernel.arrays) addresses.push_back(start_of(storage, slot));
    if (kernel.needs_positions) addresses.push_back(dense(device_positions_).data);
    if (kernel.checks) addresses.push_back(dense(slot_).data);
    return addresses;
  }

  // On the driver, or among the commands of a graph. Only a Control takes the words.
  void launch(auto& queue, const cuda_c::Launch& kernel, std::array<std::uint64_t, 2> words = {}) const {
    std::vector<std::byte*> addresses = addresses_for(kernel);
    SmallVector<void*, 32> arguments;
    for (std::byte*& address : addresses) arguments.push_back(static_cast<void*>(&address));
    for (std::uint64_t& word : words) arguments.push_back(&word);
    queue.launch(owner_.kernels_.at(&kernel), kernel.grid.blocks, kernel.grid.threads, arguments.data());
  }

  void record(gpu::Commands& commands, const Step& step) const {
    if (const auto* nest = std::get_if<Nest>(&step.what)) {
      for (const cuda_c::Launch& kernel : owner_.module_.launches.at(nest)) launch(commands, kernel);
      return;
    }
    const auto recorder_of = [this](const Block& block) {
      return [this, &block](gpu::Commands& inner) {
        for (const Step& each : block) record(inner, each);
      };
    };
    const cuda_c::Launch& control = owner_.module_.controls.at(&step).launch;
    const gpu::Commands::Condition condition = commands.make_condition();
    launch(commands, control, {condition, 1});
    if (const auto* branch = std::get_if<Branch>(&step.what))
      return commands.branch(condition, recorder_of(branch->if_true), recorder_of(branch->if_false));
    commands.repeat_while(condition, [&](gpu::Commands& body) {
      recorder_of(std::get<Loop>(step.what).body)(body);
      launch(body, control, {condition, 0});
    });
  }

  void list_addresses(const Step& step, std::vector<std::byte*>& addresses) const {
    const auto add = [&](const cuda_c::Launch& kernel) {
      std::ranges::copy(addresses_for(kernel), std::back_inserter(addresses));
    };
    if (const auto* nest = std::get_if<Nest>(&step.what)) std::ranges::for_each(owner_.module_.launches.at(nest), add);
    else add(owner_.module_.controls.at(&step).launch);
    for (const Block* block : blocks_of(step))
      for (const Step& each : *block) list_addresses(each, addresses);
  }

  void replay(const Step& step) const {
    std::vector<std::byte*> addresses;
    list_addresses(step, addresses);
    const std::scoped_lock lock(owner_.recordings_mutex_);
    std::list<Recording>& known = owner_.recordings_[&step];
    if (const auto found = std::ranges::find(known, addresses, &Recording::addresses); found != known.end())
      known.splice(known.begin(), known, found);
    else
      known.push_front(
          {std::move(addresses), owner_.driver_.record([&](gpu::Commands& commands) { record(commands, step); })});
    if (known.size() > max_recordings) known.pop_back();
    known.front().replay->launch();
  }

  void run(const Nest& nest) const {
    for (const cuda_c::Launch& kernel : owner_.module_.launches.at(&nest)) launch(owner_.driver_, kernel);
  }

  void run(const Product& product) {
    if (program_.size_of(product.axes) == 0) return;
    const Location a = program_.locate(product.a);
    const Location b = program_.locate(product.b);
    const Location c = program_.locate(product.c);
    const auto [batch, rows, columns, depth] = ProductAxes(product.axes, a.offset, b.offset, c.offset);
    gpu::multiply_into(
        view_along(c, joined(batch, rows, columns)), view_along(a, joined(batch, rows, depth)),
        view_along(b, joined(batch, depth, columns)),
        {program_.size_of(batch), program_.size_of(rows), program_.size_of(columns), program_.size_of(depth)},
        product.accumulates);
  }

  void run(const Call& call) {
    const bool calls_user = is_one_of<External, Collective>(call.primitive);
    const auto* external = std::get_if<External>(&call.primitive);
    const bool may_keep = external != nullptr ? external->function->may_keep_arguments : calls_user;
    if (calls_user && queue_failure()) gpu::raise_own_failure();
    const ScopedValue<Layer*> not_recording(tracing.capturing_layer, nullptr);
    TensorList operands;
    for (const auto [address, type] : ranges::views::zip(call.operands, call.operand_types)) {
      const Tensor operand = tensor_at(program_.locate(address), type.shape);
      operands.push_back(may_keep ? gpu::row_major_copy(operand) : operand);
    }
    const TensorList results = bind_all(call.primitive, operands);
    for (const auto [address, result] : ranges::views::zip(call.results, results)) {
      if (calls_user) gpu::raise_failure_behind(result);
      gpu::copy_into(tensor_at(program_.locate(address), result.shape()), result);
    }
  }

  void run(const Branch& branch) {
    run(read<bool>(start_of(program_.locate(branch.condition))) ? branch.if_true : branch.if_false);
  }

  // A loop of a fixed length never waits for the GPU.
  void run(const Loop& loop, const cuda_c::Launch& control) {
    launch(owner_.driver_, control, {0, 1});
    for (std::int64_t step = 0; step < program_.extents[loop.step]; ++step) {
      if (loop.condition && read<std::int64_t>(dense(device_positions_).data + loop.step * sizeof(step)) < 0) break;
      positions_[loop.step] = step;
      positions_[loop.parity] = step % 2;
      run(loop.body);
      launch(owner_.driver_, control, {0, 0});
    }
  }

  // Every Loop has a Control, and the target has no Tiles.
  static void run(const Loop& /*loop*/) { __builtin_unreachable(); }
  static void run(const Tiles& /*tiles*/) { __builtin_unreachable(); }

  const GpuProgram& owner_;
  const Program& program_;
  Tensor shared_, local_, slot_, device_positions_;
  bool is_queued_ = false;
  TensorList inputs_;
  std::unordered_map<Axis, std::int64_t> positions_;  // Of the loops that the host takes.
};

Target gpu_target(bool has_library) {
  // The compiler reads constants, to fold them and to lay them out.
  return {.has_library = has_library, .download = [](const Tensor& constant) { return transfer(constant, cpu); }};
}

GpuProgram::GpuProgram(GraphPtr its_graph, Device device)
    : Executable(std::move(its_graph)),
      device_(device),
      driver_(gpu::driver_of(device)),
      program_(compile_graph(graph(), gpu_target(true))),
      module_(cuda_c::print_module(program_)) {
  for (const Tensor& constant : std::exchange(program_.constants, {}))
    constants_.push_back(gpu::row_major(transfer(constant, device)));
  if (module_.source.empty()) return;
  library_ = gpu::load_source(driver_, std::exchange(module_.source, {}));
  for (const auto& [nest, launches] : module_.launches)
    for (const cuda_c::Launch& launch : launches) kernels_[&launch] = library_->kernel(launch.kernel);
  for (const auto& [step, control] : module_.controls)
    kernels_[&control.launch] = library_->kernel(control.launch.kernel);
}

std::string GpuProgram::report(const Inputs* /*inputs*/) const { return compiler::to_text(program_); }

TensorList GpuProgram::operator()(const Inputs& inputs) const {
  if (std::ranges::any_of(inputs, gpu::is_spoilt)) return Executable::operator()(inputs);  // It tracks what they spoil.
  Run run(*this, inputs);
  run.run(program_.steps);
  run.queue_failure();
  for (const Tensor& output : run.outputs) gpu::note_written(output, {});
  return std::move(run.outputs);
}

}  // namespace lamina::detail
