// sparse_jacobian and sparse_hessian, and the members of their results.
#include <atomic>
#include <mutex>

#include "lamina/transforms/sparse.hpp"
#include "lamina/tree.hpp"
#include "src/core/dense.hpp"
#include "src/core/dtypes.hpp"
#include "src/core/fork.hpp"
#include "src/dispatch/bind.hpp"
#include "src/dispatch/executor.hpp"
#include "src/dispatch/recorder.hpp"
#include "src/ops/building_blocks.hpp"
#include "transforms/absorbing_zeros.hpp"
#include "transforms/arguments.hpp"
#include "transforms/sparse/jacobian.hpp"
#include "transforms/sparse/svg.hpp"

namespace lamina {
namespace detail {

using namespace sparse;

// What the copies of a sparse derivative share.
struct SparseState {
  SparseState(Jacobian its_jacobian, Pattern its_pattern, Compression its_compression)
      : jacobian(std::move(its_jacobian)),
        pattern(std::move(its_pattern)),
        compression(std::move(its_compression)),
        entries(jacobian.record_entries(pattern, compression)),
        columns(pattern.columns.begin(), pattern.columns.end()),
        row_starts(pattern.starts.begin(), pattern.starts.end()) {
    rows.reserve(columns.size());
    for (Line i = 0; i < pattern.height(); ++i) rows.insert(rows.end(), pattern.length(i), i);
  }

  // Calls compile or export_c on the program that gives the entries.
  template <std::invocable<ListFunctionRef, const TensorList&> Compile>
  auto compiled_by(const Compile& compile) const {
    TensorList examples;
    for (const TensorType& type : jacobian.argument_types()) examples.push_back(filled(type, 0));
    // Every node is recorded as it is. Binding would widen the constants that are stored narrow.
    const auto append = [](const Primitive& primitive, const Inputs& inputs) {
      return tracing.capturing_layer->process(primitive, inputs);
    };
    return compile([&](const TensorList& arguments) { return Executor(*entries)(arguments, append); }, examples);
  }

  // It is compiled at its first use, which a Hessian that only gives its lower triangle never has.
  const Kernel& kernel() const {
    if (!is_compiled_.load(std::memory_order_acquire)) {
      const std::scoped_lock lock(compiling_);
      if (!kernel_) kernel_.emplace(compiled_by(flat_compile));
      is_compiled_.store(true, std::memory_order_release);
    }
    return *kernel_;
  }

  Jacobian jacobian;
  Pattern pattern;
  Compression compression;
  GraphPtr entries;
  std::vector<std::int64_t> rows, columns, row_starts;

 private:
  mutable ForkSafeMutex compiling_;
  mutable std::atomic<bool> is_compiled_ = false;
  mutable std::optional<Kernel> kernel_;
};

namespace {

// Records f, with its results as one vector, to be differentiated once more.
Jacobian record_jacobian(const char* transform, ListFunctionRef f, const TensorList& examples,
                         std::size_t differentiated) {
  require_usable(transform, examples);
  for (const Tensor& example : examples)
    if (example.device() != cpu)
      fail<DeviceError>("the arguments must be on the CPU, got {}; move them with to(lm::cpu)", example.device());
  if (differentiated == 0) fail<ValueError>("the first argument holds no tensor to differentiate by");
  for (const Tensor& x : part_of(examples, 0, differentiated))
    if (!is_floating(x.dtype()))
      fail<DTypeError>(
          "the first argument must be {}, got {}; convert it with to(lm::float64), or pass it as a "
          "parameter",
          floating_dtypes(), x.dtype());
  const ScopedValue one_more(tracing.pending_derivatives, tracing.pending_derivatives + 1);
  const ScopedValue inlining(tracing.inlined_instructions, inlined_for_kernel);
  const Closure closure = record(transform, types_of(examples), [&](const TensorList& arguments) {
    const Tensor y = move_to(flat_ravel(f(arguments)), cpu);
    return TensorList{is_floating(y.dtype()) ? y : convert(y, float64)};
  });
  if (!closure.captures.empty())
    fail<TransformError>("the function captures a tensor that belongs to {}; pass it as a parameter",
                         as_tracer(closure.captures[0])->transform);
  return {transform, with_absorbing_zeros(*closure.graph), differentiated};
}

SparseJacobian make_derivative(const Jacobian& jacobian, Pattern pattern, Compression compression) {
  return Factory::make<SparseJacobian>(
      std::make_shared<const SparseState>(jacobian, std::move(pattern), std::move(compression)));
}

// Whether the user has changed a derivative. The gradient may then be that of no function, and the Hessian asymmetric.
bool overrides_derivatives(const Primitive& primitive) {
  const auto* stop = std::get_if<StopGradient>(&primitive);
  return stop != nullptr ? stop->is_users : is_one_of<CustomCall>(primitive);
}

}  // namespace

SparseJacobian flat_sparse_jacobian(ListFunctionRef f, const TensorList& examples, std::size_t differentiated) {
  constexpr const char* name = "sparse_jacobian";
  const ErrorContext context(name);
  const Jacobian jacobian =
      record_jacobian(name, [&](const TensorList& x) { return call_user(name, f, x); }, examples, differentiated);
  const auto [pattern, modes] = jacobian.find_pattern();
  return make_derivative(jacobian, pattern, compress(pattern, modes));
}

SparseHessian flat_sparse_hessian(ListFunctionRef f, const TensorList& examples, std::size_t differentiated) {
  constexpr const char* name = "sparse_hessian";
  const ErrorContext context(name);
  const Jacobian first = [&] {
    const ScopedValue one_more(tracing.pending_derivatives, tracing.pending_derivatives + 1);
    return record_jacobian(name, [&](const TensorList& x) { return call_user(name, f, x); }, examples, differentiated);
  }();
  const Graph& function = first.function();
  if (const std::int64_t size = function.type(function.outputs[0]).shape[0]; size != 1)
    fail<ShapeError>("the function must return one element, got {}; sum them, or use sparse_jacobian", size);
  const auto gradient = [&](const TensorList& arguments) {
    const auto of_x = [&](const TensorList& x) {
      return FlatResult{run(function, chain(x, part_of(arguments, differentiated)))};
    };
    return flat_grad(name, of_x, part_of(arguments, 0, differentiated)).tangents;
  };
  const Jacobian jacobian = record_jacobian(name, gradient, examples, differentiated);
  const auto [found, modes] = jacobian.find_pattern();
  Pattern pattern = symmetrized(found);
  Compression compression =
      any_primitive(function, &overrides_derivatives) ? compress(pattern, modes) : compress_symmetric(pattern, modes);
  return Factory::make<SparseHessian>(make_derivative(jacobian, std::move(pattern), std::move(compression)));
}

}  // namespace detail

using namespace detail;

SparseHessian SparseHessian::lower() const {
  const ErrorContext context(state_->jacobian.transform());
  return SparseHessian(make_derivative(state_->jacobian, lower_triangle(state_->pattern), state_->compression));
}

Shape SparseJacobian::shape() const { return {state_->pattern.height(), state_->pattern.width}; }
std::int64_t SparseJacobian::nnz() const { return state_->pattern.entries(); }
const std::vector<std::int64_t>& SparseJacobian::rows() const { return state_->rows; }
const std::vector<std::int64_t>& SparseJacobian::cols() const { return state_->columns; }
const std::vector<std::int64_t>& SparseJacobian::row_starts() const { return state_->row_starts; }
std::int64_t SparseJacobian::colors() const { return state_->compression.colours(); }
std::string SparseJacobian::svg() const { return to_svg(state_->pattern); }

const Kernel& SparseJacobian::kernel() const { return state_->kernel(); }

bool SparseJacobian::try_run(BufferList<InputBuffer> inputs, BufferList<OutputBuffer> outputs,
                             Workspace& work) const noexcept {
  try {
    return kernel().try_run(inputs, outputs, work);
  } catch (const std::exception&) {
    return false;  // The kernel was not made yet, and could not be.
  }
}

CSource SparseJacobian::export_c(std::string_view name) const {
  return state_->compiled_by(
      [&](ListFunctionRef f, const TensorList& examples) { return flat_export_c(f, name, examples); });
}

Tensor SparseJacobian::values_at(const TensorList& leaves) const {
  const char* const transform = state_->jacobian.transform();
  const Graph& graph = *state_->entries;
  if (leaves.size() != graph.inputs.size()) {
    const ErrorContext context(transform);
    fail<ValueError>("the arguments hold {} tensors, but those that it was made from held {}", leaves.size(),
                     graph.inputs.size());
  }
  require_like(transform, "input", leaves, "one that it was made from", input_types(graph));
  const bool is_recorded = tracing.capturing_layer != nullptr && graph.effects.any();
  if (is_recorded || !std::ranges::all_of(leaves, is_concrete)) return detail::run(graph, leaves)[0];
  return kernel()(std::vector<Tensor>(leaves.begin(), leaves.end()))[0];
}

}  // namespace lamina
