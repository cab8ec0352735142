#include "src/runtime/kernel/memory.hpp"

#include <algorithm>
#include <cstring>

#include "src/core/buffer_pool.hpp"
#include "src/core/rounding.hpp"
#include "src/cpu/parallel.hpp"
#include "src/primitives/failed_check.hpp"

namespace lamina::detail {
namespace {

std::size_t whole_cache_lines(std::size_t bytes) { return round_up(bytes, 64); }

std::size_t example_bytes(const BoundBuffer& buffer) { return buffer.numel * size_of(buffer.type->dtype); }

}  // namespace

KernelMemory::KernelMemory(std::shared_ptr<const CompiledKernel> kernel, int threads)
    : kernel_(std::move(kernel)), threads_(threads), binding_(*kernel_) {
  const Executable& executable = *kernel_->executable;
  const int workers = kernel_->parallel_from == INT64_MAX ? 1 : threads;
  const Executable* prologue = kernel_->prologue.get();
  if (workers == 1 && !executable.is_parallel() && (prologue == nullptr || !prologue->is_parallel())) threads_ = 1;

  // The prologue's outputs come first. Then each worker has its list of arrays, its staging and its scratch. The first
  // also runs the prologue and single tiles on all threads.
  std::vector<std::size_t> hoisted_at{0};
  for (const TensorType& type : prologue != nullptr ? output_types(prologue->graph()) : TypeList())
    hoisted_at.push_back(hoisted_at.back() + whole_cache_lines(numel_of(type.shape) * size_of(type.dtype)));
  hoisted_ = hoisted_at.size() - 1;
  const std::size_t arrays = hoisted_ + binding_.inputs.size() + binding_.outputs.size();
  const std::size_t list_bytes = whole_cache_lines(arrays * sizeof(void*));
  std::size_t staging_bytes = 0;
  for (const auto* buffers : {&binding_.inputs, &binding_.outputs}) {
    for (const BoundBuffer& buffer : *buffers) {
      staged_at_.push_back(staging_bytes);
      staging_bytes += whole_cache_lines(example_bytes(buffer) * (buffer.type->is_batched ? kernel_->tile : 1));
    }
  }
  const auto bytes_of = [&](int worker) {
    std::size_t scratch_bytes = executable.workspace_bytes(worker == 0 ? threads_ : 1);
    if (worker == 0 && prologue != nullptr)
      scratch_bytes = std::max(scratch_bytes, prologue->workspace_bytes(threads_));
    return list_bytes + staging_bytes + whole_cache_lines(scratch_bytes);
  };
  bytes_ = std::max<std::size_t>(64, hoisted_at.back() + bytes_of(0) + (workers - 1) * bytes_of(1));
  workers_.reserve(workers);
  memory_ = static_cast<std::byte*>(allocate_buffer(bytes_));
  std::byte* next = memory_ + hoisted_at.back();
  for (int worker = 0; worker < workers; next += bytes_of(worker++)) {
    void** list = reinterpret_cast<void**>(next);
    for (std::size_t k = 0; k < arrays; ++k) list[k] = k < hoisted_ ? memory_ + hoisted_at[k] : nullptr;
    workers_.push_back({list + hoisted_, next + list_bytes, next + list_bytes + staging_bytes});
  }
}

KernelMemory::~KernelMemory() { free_buffer(memory_, bytes_); }

bool KernelMemory::run(std::span<const InputBuffer> inputs, std::span<const OutputBuffer> outputs, OnError on_error) {
  if (is_running_.exchange(true, std::memory_order_acquire))
    return refuse<ValueError>(on_error, "the workspace is in use by another run; give each thread its own");
  const auto release = [](std::atomic<bool>* flag) { flag->store(false, std::memory_order_release); };
  const std::unique_ptr<std::atomic<bool>, decltype(release)> running(&is_running_);

  return binding_.bind(inputs, outputs, on_error) && run_batch(on_error);
}

bool KernelMemory::run_batch(OnError on_error) {
  for (const BoundBuffer& input : binding_.inputs) {
    if (input.type->is_batched) continue;
    std::byte* const array = input.is_staged ? workers_[0].staging + staged_at_[input.position] : input.view.data;
    if (input.is_staged) read_elements(input.view, 0, input.numel, array);
    for (const Worker& worker : workers_) worker.arrays[input.position] = array;
  }

  const std::int64_t tiles = kernel_->is_batched ? (binding_.examples + kernel_->tile - 1) / kernel_->tile : 1;
  if (kernel_->prologue && tiles > 0 && !run_prologue(on_error)) return false;
  if (threads_ == 1 || tiles < kernel_->parallel_from) return run_tiles(workers_[0], 0, tiles, threads_, on_error);
  // All the threads or none: OpenMP allocates when the size of its team changes.
  host::parallel_for(threads_, host::parallel_threshold, [&](std::int64_t first, std::int64_t last) {
    for (std::int64_t i = first; i < last; ++i) {
      Worker& worker = workers_[i];
      worker.error = nullptr;
      try {
        worker.has_failed = !run_tiles(worker, tiles * i / threads_, tiles * (i + 1) / threads_, 1, on_error);
      } catch (...) {
        worker.error = std::current_exception();
      }
    }
  });
  for (const Worker& worker : workers_)
    if (worker.error) std::rethrow_exception(worker.error);
  return std::ranges::none_of(workers_, &Worker::has_failed);
}

// What fails here fails in every example.
bool KernelMemory::run_prologue(OnError on_error) const {
  const Worker& first = workers_[0];
  try {
    return kernel_->prologue->run(first.arrays, first.arrays - hoisted_, first.scratch, threads_, on_error);
  } catch (Error& error) {
    set_example(error, inserted(error.example(), 0, 0));
    throw;
  }
}

bool KernelMemory::run_tiles(const Worker& worker, std::int64_t first_tile, std::int64_t last_tile, int threads,
                             OnError on_error) const {
  for (std::int64_t first = first_tile * kernel_->tile; first < last_tile * kernel_->tile; first += kernel_->tile)
    if (!run_in_order(worker, first, std::min(kernel_->tile, binding_.examples - first), threads, on_error))
      return false;
  return true;
}

// A tile stops at the first check that any example fails. The examples before that one may fail a later check, and
// their error comes first, so they go on as a tile of their own.
bool KernelMemory::run_in_order(const Worker& worker, std::int64_t first, std::int64_t count, int threads,
                                OnError on_error) const {
  try {
    return run_tile(worker, first, count, threads, on_error);
  } catch (Error& error) {
    if (!kernel_->is_batched) throw;
    const IntList example = kernel_->tile == 1 ? inserted(error.example(), 0, 0) : error.example();
    if (example.empty()) throw;
    const std::int64_t earlier = std::min(example[0], count - 1);
    if (earlier > 0 && on_error == OnError::Throw) run_in_order(worker, first, earlier, threads, on_error);
    set_example(error, replaced(example, 0, first + earlier));
    throw;
  }
}

// A tile that is short is padded with copies of its first example, which can fail no check that the real ones pass.
bool KernelMemory::run_tile(const Worker& worker, std::int64_t first, std::int64_t count, int threads,
                            OnError on_error) const {
  const auto is_staged = [&](const BoundBuffer& buffer) { return buffer.is_staged || count < kernel_->tile; };
  const auto place = [&](const BoundBuffer& buffer, std::size_t slot) {
    std::byte* const array =
        is_staged(buffer) ? worker.staging + staged_at_[slot] : buffer.view.data + first * example_bytes(buffer);
    worker.arrays[slot] = array;
    return array;
  };
  for (const BoundBuffer& input : binding_.inputs) {
    if (!input.type->is_batched) continue;
    std::byte* const array = place(input, input.position);
    if (!is_staged(input)) continue;
    read_elements(input.view, first * input.numel, count * input.numel, array);
    const std::size_t bytes = example_bytes(input);
    for (std::int64_t filled = count; filled < kernel_->tile; filled *= 2)
      std::memcpy(array + filled * bytes, array, std::min(filled, kernel_->tile - filled) * bytes);
  }
  for (const BoundBuffer& output : binding_.outputs) place(output, binding_.inputs.size() + output.position);

  void* const* const outputs = worker.arrays + binding_.inputs.size();
  if (!kernel_->executable->run(worker.arrays - hoisted_, outputs, worker.scratch, threads, on_error)) return false;
  for (const BoundBuffer& output : binding_.outputs)
    if (is_staged(output))
      write_elements(output.view, first * output.numel, count * output.numel,
                     static_cast<const std::byte*>(outputs[output.position]));
  return true;
}

}  // namespace lamina::detail
