#include "src/runtime/gpu_program.hpp"

#include <range/v3/view/zip.hpp>

#include "src/compiler/compile.hpp"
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

namespace lamina::detail {
namespace {

using namespace compiler;
using cuda_c::FailureSlot;

// The compiler reads constants, to fold them and to lay them out.
Tensor constant_on_cpu(const Tensor& constant) { return transfer(constant, cpu); }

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
  }

  void run(const Block& block) {
    for (const Step& step : block) std::visit([this](const auto& what) { this->run(what); }, step.what);
  }

  // Whether one of the first so many checks has failed, or any in an earlier epoch. The thread's queue then has it.
  bool queue_failure_among(std::size_t checks) {
    if (program_.checks.empty() || is_queued_) return is_queued_;
    const FailureSlot slot = *dense(transfer(slot_, cpu)).elements<FailureSlot>();
    if (slot.rank >= owner_.ranks_.before(checks) && slot.epoch >= epoch_) return false;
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
  T read(const Address& address) const {
    return *dense(transfer(tensor_at(program_.locate(address), {}), cpu)).elements<T>();
  }

  void run(const Nest& nest) {
    for (const cuda_c::Launch& launch : owner_.module_.launches.at(&nest)) {
      SmallVector<std::byte*, 32> arrays;
      for (const auto& [storage, slot] : launch.arrays) arrays.push_back(start_of(storage, slot));
      SmallVector<void*, 32> arguments;
      for (std::byte*& array : arrays) arguments.push_back(static_cast<void*>(&array));
      for (const Axis axis : launch.bound) arguments.push_back(&positions_.at(axis));
      std::byte* slot = launch.checks ? dense(slot_).data : nullptr;
      if (launch.checks) {
        arguments.append(std::array<void*, 2>{static_cast<void*>(&slot), &epoch_});
        ++checking_launches_;
      }
      owner_.driver_.launch(owner_.kernels_.at(&launch), launch.grid.blocks, launch.grid.threads, arguments.data());
    }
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
    if (calls_user && queue_failure_among(program_.checks.size())) gpu::raise_own_failure();
    const ScopedValue<Layer*> not_recording(tracing.capturing_layer, nullptr);
    TensorList operands;
    for (const auto [address, type] : ranges::views::zip(call.operands, call.operand_types)) {
      const Tensor operand = tensor_at(program_.locate(address), type.shape);
      // The user's function may keep what it is given.
      operands.push_back(calls_user ? gpu::row_major_copy(operand) : operand);
    }
    const TensorList results = bind_all(call.primitive, operands);
    for (const auto [address, result] : ranges::views::zip(call.results, results)) {
      if (calls_user) gpu::raise_failure_behind(result);
      gpu::copy_into(tensor_at(program_.locate(address), result.shape()), result);
    }
  }

  void run(const Branch& branch) { run(read<bool>(branch.condition) ? branch.if_true : branch.if_false); }

  // A loop of a fixed length ends by itself and is safe after a failed check, so it never waits for the GPU.
  void run(const Loop& loop) {
    std::int64_t step = 0;
    for (; step < program_.extents[loop.step]; ++step) {
      positions_[loop.step] = step;
      positions_[loop.parity] = step % 2;
      if (loop.condition && (!read<bool>(*loop.condition) || queue_failure_among(loop.guarding_checks))) break;
      const std::int64_t before = checking_launches_;
      run(loop.body);
      if (checking_launches_ != before) ++epoch_;
    }
    if (!loop.final_parity) return;
    const Tensor parity = tensor_at(program_.locate(*loop.final_parity), {});
    gpu::copy_into(parity, gpu::constant_like(parity, step % 2));
  }

  static void run(const Tiles& /*tiles*/) { __builtin_unreachable(); }  // The target has none.

  const GpuProgram& owner_;
  const Program& program_;
  Tensor shared_, local_, slot_;
  std::int64_t epoch_ = 0, checking_launches_ = 0;
  bool is_queued_ = false;
  TensorList inputs_;
  std::unordered_map<Axis, std::int64_t> positions_;
};

GpuProgram::GpuProgram(GraphPtr its_graph, Device device)
    : Executable(std::move(its_graph)),
      device_(device),
      driver_(gpu::driver_of(device)),
      program_(compile_graph(graph(), {.has_library = true, .download = constant_on_cpu})),
      module_(cuda_c::print_module(program_)) {
  for (const Tensor& constant : std::exchange(program_.constants, {}))
    constants_.push_back(gpu::row_major(transfer(constant, device)));
  if (module_.source.empty()) return;
  library_ = gpu::load_source(driver_, std::exchange(module_.source, {}));
  for (const auto& [nest, launches] : module_.launches)
    for (const cuda_c::Launch& launch : launches) kernels_[&launch] = library_->kernel(launch.kernel);
}

TensorList GpuProgram::operator()(const Inputs& inputs) const {
  if (std::ranges::any_of(inputs, gpu::is_spoilt)) return Executable::operator()(inputs);  // It tracks what they spoil.
  Run run(*this, inputs);
  run.run(program_.steps);
  run.queue_failure_among(program_.checks.size());
  for (const Tensor& output : run.outputs) gpu::note_written(output, {});
  return std::move(run.outputs);
}

}  // namespace lamina::detail
