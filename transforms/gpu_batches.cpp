// For an example that is too much for a thread. A program has fixed extents, and on a GPU each tile would be launches
// of its own. So a batch is padded to a power of two, and each of those is compiled when it first comes.
#include "transforms/gpu_batches.hpp"

#include <bit>
#include <map>
#include <mutex>

#include "src/cuda/checks.hpp"
#include "src/cuda/elementwise.hpp"
#include "src/cuda/shape.hpp"
#include "src/dispatch/devices.hpp"
#include "src/dispatch/watch.hpp"
#include "src/runtime/compiled_graph.hpp"
#include "transforms/control/bodies.hpp"
#include "transforms/numbering.hpp"

namespace lamina::detail {
namespace {

constexpr std::uint64_t min_padded_examples = 32;  // A warp.

class GpuBatches {
 public:
  GpuBatches(GraphPtr graph, Flags is_batched, const Executable& for_one)
      : graph_(std::move(graph)), is_batched_(std::move(is_batched)), for_one_(for_one) {}

  TensorList run(const TensorList& inputs, std::int64_t examples) {
    return examples == 0 || graph_->effects.calls_user ? run_each(inputs, examples) : run_in_order(inputs, examples);
  }

 private:
  template <class Change>
  TensorList with_batches(TensorList inputs, const Change& change) const {
    for (std::size_t i = 0; i < inputs.size(); ++i)
      if (is_batched_[i]) inputs[i] = change(inputs[i]);
    return inputs;
  }

  // The user's functions see each example once, and in order.
  TensorList run_each(const TensorList& inputs, std::int64_t examples) const {
    auto results = list_of<TensorList>(output_types(*graph_), [&](const TensorType& type) {
      return gpu::empty(with_shape(type, inserted(type.shape, 0, examples)));
    });
    for (std::int64_t i = 0; i < examples; ++i) {
      const auto own = [i](const Tensor& x) { return gpu::slice_at(x, 0, i); };
      try {
        const TensorList example = with_batches(inputs, own);
        const TensorList values = for_one_(Inputs(example));
        gpu::raise_own_failure();
        for (std::size_t k = 0; k < values.size(); ++k) copy_on_device(own(results[k]), values[k]);
      } catch (Error& error) {
        set_example(error, inserted(error.example(), 0, i));
        throw;
      }
    }
    return results;
  }

  // A batch stops at the first check that any example fails. The examples before that one may fail a later check.
  TensorList run_in_order(const TensorList& inputs, std::int64_t examples) {
    if (!graph_->effects.throws) return run_padded(inputs, examples);
    gpu::raise_own_failure();
    for (const Tensor& input : inputs) gpu::raise_failure_behind(input);
    try {
      TensorList results = run_padded(inputs, examples);
      gpu::raise_own_failure();
      return results;
    } catch (const Error& error) {
      const std::int64_t earlier = error.example().empty() ? 0 : std::min(error.example()[0], examples - 1);
      if (earlier > 0)
        run_in_order(with_batches(inputs, [&](const Tensor& x) { return gpu::slice_of(x, 0, 0, earlier); }), earlier);
      throw;
    }
  }

  // A gather clamps its indices, so the padding is copies of the last example, and fails no check before that does.
  TensorList run_padded(const TensorList& inputs, std::int64_t examples) {
    const auto size = static_cast<std::int64_t>(std::bit_ceil(std::max<std::uint64_t>(examples, min_padded_examples)));
    const Tensor rows = size > examples ? gpu::iota({size}, 0, inputs[0].device()) : Tensor();
    const TensorList padded =
        with_batches(inputs, [&](const Tensor& x) { return rows.defined() ? bind(Gather{0, 0}, x, rows) : x; });
    return list_of<TensorList>(compiled_for(size)(Inputs(padded)),
                               [&](const Tensor& result) { return gpu::slice_of(result, 0, 0, examples); });
  }

  const Executable& compiled_for(std::int64_t size) {
    const std::scoped_lock lock(mutex_);
    std::unique_ptr<const Executable>& compiled = by_size_[size];
    if (compiled) return *compiled;
    gpu::raise_own_failure();  // Or it would spoil the constants of the recording for good.
    const Unwatched own_tensors;
    const Numbering numbering;
    const ScopedValue numbered(tracing.numbering, &numbering);
    compiled = make_executable(batch_graph(*graph_, size, is_batched_, Flags(graph_->outputs.size(), true)).graph,
                               Executable::Purpose::Tensors);
    return *compiled;
  }

  GraphPtr graph_;
  Flags is_batched_;
  const Executable& for_one_;
  ForkSafeMutex mutex_;
  std::map<std::int64_t, std::unique_ptr<const Executable>> by_size_;
};

}  // namespace

BatchFunction gpu_batches_of(GraphPtr graph, Flags is_batched, const Executable& for_one) {
  if (BatchFunction threads = with_thread_per_example(*graph, is_batched)) return threads;
  const auto batches = std::make_shared<GpuBatches>(std::move(graph), std::move(is_batched), for_one);
  return [batches](const TensorList& inputs, std::int64_t examples) { return batches->run(inputs, examples); };
}

}  // namespace lamina::detail
