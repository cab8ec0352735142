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
#include "src/graph/simplify.hpp"
#include "src/ops/building_blocks.hpp"
#include "transforms/absorbing_zeros.hpp"
#include "transforms/arguments.hpp"
#include "transforms/compile.hpp"
#include "transforms/control/bodies.hpp"
#include "transforms/sparse/assembly.hpp"
#include "transforms/sparse/branch_indices.hpp"
#include "transforms/sparse/connectivity.hpp"
#include "transforms/sparse/placement.hpp"
#include "transforms/sparse/svg.hpp"

namespace lamina {
namespace detail {

using namespace sparse;

namespace {

// Records every node of a graph as it is. Binding would widen the constants that are stored narrow.
TensorList appended(const Graph& graph, const TensorList& arguments) {
  return Executor(graph)(arguments, [](const Primitive& primitive, const Inputs& inputs) {
    return tracing.capturing_layer->process(primitive, inputs);
  });
}

// The entries of a linear function's Jacobian are computed once.
GraphPtr folded(GraphPtr entries) {
  if (entries->nodes.empty() || entries->effects.any() || count_set(used_inputs(*entries)) > 0) return entries;
  return make_graph(input_types(*entries), [&](const TensorList& arguments) { return run(*entries, arguments); });
}

}  // namespace

// How to compute the entries of a derivative's pattern, or of a part of it.
struct SparseMethod {  // NOLINT(misc-use-internal-linkage): SparseState holds one.
  GraphPtr checked_entries(const Pattern& pattern) const {
    GraphPtr entries = folded(record_entries(pattern));
    if (device != cpu) entries = placed_on(*entries, device);
    if (count_set(connectivities.is_fixed()) == 0) return entries;
    return make_graph(input_types(*entries), [&](const TensorList& arguments) {
      connectivities.check(arguments);
      return appended(*entries, arguments);
    });
  }

  const char* transform;
  Line colours;
  std::function<GraphPtr(const Pattern&)> record_entries;
  Connectivities connectivities{};
  Device device = cpu;  // That of the arguments and the entries.
};

// What the copies of a sparse derivative share.
struct SparseState {
  SparseState(SparseMethod its_method, Pattern its_pattern)
      : method(std::move(its_method)),
        pattern(std::move(its_pattern)),
        entries(method.checked_entries(pattern)),
        layout(std::make_shared<const SparsePattern>(SparsePattern{{pattern.height(), pattern.width},
                                                                   {pattern.starts.begin(), pattern.starts.end()},
                                                                   {pattern.columns.begin(), pattern.columns.end()}})) {
    rows.reserve(layout->cols.size());
    for (Line i = 0; i < pattern.height(); ++i) rows.insert(rows.end(), pattern.length(i), i);
  }

  // Calls compile or export_c on the program that gives the entries.
  template <std::invocable<ListFunctionRef, const TensorList&> Compile>
  auto compiled_by(const Compile& compile) const {
    TensorList examples;
    for (const TensorType& type : input_types(*entries)) examples.push_back(filled(type, 0));
    return compile([&](const TensorList& arguments) { return appended(*entries, arguments); }, examples);
  }

  // It is compiled at its first use, which a Hessian that only gives its lower triangle never has.
  const Kernel& kernel() const {
    if (!is_compiled_.load(std::memory_order_acquire)) {
      const std::scoped_lock lock(compiling_);
      if (!kernel_)
        kernel_.emplace(compiled_by(
            [&](ListFunctionRef f, const TensorList& examples) { return compile_with_pattern(f, examples, layout); }));
      is_compiled_.store(true, std::memory_order_release);
    }
    return *kernel_;
  }

  SparseMethod method;
  Pattern pattern;
  GraphPtr entries;
  std::shared_ptr<const SparsePattern> layout;
  std::vector<std::int64_t> rows;

 private:
  mutable ForkSafeMutex compiling_;
  mutable std::atomic<bool> is_compiled_ = false;
  mutable std::optional<Kernel> kernel_;
};

namespace {

// Records f, with its results as one vector, to be differentiated once more.
GraphPtr record_differentiated(const char* transform, ListFunctionRef f, const TensorList& examples,
                               std::size_t differentiated) {
  require_usable(transform, examples);
  for (const Tensor& example : examples)
    if (example.device() != examples[0].device())
      fail<DeviceError>("the arguments must be on one device, got {} and {}", examples[0].device(), example.device());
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
  return closure.graph;
}

// Whether the user has changed a derivative. The gradient may then be that of no function, and the Hessian asymmetric.
bool overrides_derivatives(const Primitive& primitive) {
  const auto* stop = std::get_if<StopGradient>(&primitive);
  return stop != nullptr ? stop->is_users : is_one_of<CustomCall>(primitive);
}

// A sparse derivative of a recorded function: the Jacobian of that, or of its gradient.
struct Problem {
  GraphPtr vector_function(const Graph& function) const {
    if (!is_hessian) return with_absorbing_zeros(function);
    const GraphPtr absorbing = with_absorbing_zeros(*with_indices_before_branches(function));
    const auto gradient = [&](const TensorList& arguments) {
      const auto of_x = [&](const TensorList& x) {
        return FlatResult{run(*absorbing, chain(x, part_of(arguments, differentiated)))};
      };
      return flat_grad(transform, of_x, part_of(arguments, 0, differentiated)).tangents;
    };
    return with_absorbing_zeros(*record_differentiated(transform, gradient, examples, differentiated));
  }

  std::pair<SparseMethod, Pattern> solve(const Graph& function) const {
    const GraphPtr graph = vector_function(function);
    const auto completed = [&](Pattern found) { return is_hessian ? symmetrized(found) : std::move(found); };
    const std::shared_ptr<const Assembly> assembly = Assembly::of(transform, graph, differentiated);
    Pattern pattern = assembly ? completed(assembly->pattern()) : Pattern();
    // A colouring takes about as many directions as the longest row has entries.
    if (assembly && assembly->colours() <= longest_row(pattern) + 1) {
      return {SparseMethod{transform, assembly->colours(),
                           [assembly](const Pattern& part) { return assembly->record_entries(part); }},
              std::move(pattern)};
    }
    const Jacobian jacobian(transform, graph, differentiated);
    if (!assembly) pattern = completed(*jacobian.pattern());
    const bool is_symmetric = is_hessian && !any_primitive(function, &overrides_derivatives);
    const Compression compression = (is_symmetric ? compress_symmetric : compress)(pattern, jacobian.modes());
    return {SparseMethod{transform, compression.colours(),
                         [=](const Pattern& part) { return jacobian.record_entries(part, compression); }},
            std::move(pattern)};
  }

  // It starts with all that might be connectivities fixed, and frees each that the pattern can afford.
  std::pair<SparseMethod, Pattern> solve_with_connectivities(const Graph& function) const {
    const Connectivities possible = Connectivities::among(examples);
    auto solution = solve(*possible.fixed_in(function));
    Connectivities fixed = possible;
    for (Tensor& value : fixed.values) {
      if (!value.defined()) continue;
      const Tensor example = std::exchange(value, {});
      const Jacobian freer(transform, vector_function(*fixed.fixed_in(function)), differentiated);
      if (!freer.pattern(max_entries_for_any_index(solution.second.entries()))) value = example;
    }
    if (fixed.is_fixed() != possible.is_fixed()) solution = solve(*fixed.fixed_in(function));
    solution.first.connectivities = fixed;
    return solution;
  }

  std::pair<SparseMethod, Pattern> solve_on_cpu(const Graph& function) const {
    const Device device = examples[0].device();
    if (device == cpu) return solve_with_connectivities(function);
    // Only the values of integers matter, as connectivities.
    const auto on_cpu = list_of<TensorList>(examples, [](const Tensor& x) {
      return is_floating(x.dtype()) ? filled({x.shape(), x.dtype(), cpu}, 0) : move_to(x, cpu);
    });
    auto solution =
        Problem{transform, on_cpu, differentiated, is_hessian}.solve_with_connectivities(*placed_on(function, cpu));
    solution.first.device = device;
    for (Tensor& value : solution.first.connectivities.values)
      if (value.defined()) value = move_to(value, device);
    return solution;
  }

  SparseJacobian derivative_of(const Graph& function) const {
    auto [method, pattern] = solve_on_cpu(function);
    return Factory::make<SparseJacobian>(std::make_shared<const SparseState>(std::move(method), std::move(pattern)));
  }

  const char* transform;
  const TensorList& examples;
  std::size_t differentiated;
  bool is_hessian;
};

}  // namespace

SparseJacobian flat_sparse_jacobian(ListFunctionRef f, const TensorList& examples, std::size_t differentiated) {
  constexpr const char* name = "sparse_jacobian";
  const ErrorContext context(name);
  const GraphPtr function =
      record_differentiated(name, [&](const TensorList& x) { return call_user(name, f, x); }, examples, differentiated);
  return Problem{name, examples, differentiated, false}.derivative_of(*function);
}

SparseHessian flat_sparse_hessian(ListFunctionRef f, const TensorList& examples, std::size_t differentiated) {
  constexpr const char* name = "sparse_hessian";
  const ErrorContext context(name);
  const GraphPtr function = [&] {
    const ScopedValue one_more(tracing.pending_derivatives, tracing.pending_derivatives + 1);
    return record_differentiated(
        name, [&](const TensorList& x) { return call_user(name, f, x); }, examples, differentiated);
  }();
  if (const std::int64_t size = function->type(function->outputs[0]).shape[0]; size != 1)
    fail<ShapeError>("the function must return one element, got {}; sum them, or use sparse_jacobian", size);
  return Factory::make<SparseHessian>(Problem{name, examples, differentiated, true}.derivative_of(*function));
}

}  // namespace detail

using namespace detail;

SparseHessian SparseHessian::lower() const {
  const ErrorContext context(state_->method.transform);
  return SparseHessian(
      SparseJacobian(std::make_shared<const SparseState>(state_->method, lower_triangle(state_->pattern))));
}

Shape SparseJacobian::shape() const { return state_->layout->shape; }
std::int64_t SparseJacobian::nnz() const { return state_->pattern.entries(); }
const std::vector<std::int64_t>& SparseJacobian::rows() const { return state_->rows; }
const std::vector<std::int64_t>& SparseJacobian::cols() const { return state_->layout->cols; }
const std::vector<std::int64_t>& SparseJacobian::row_starts() const { return state_->layout->row_starts; }
std::int64_t SparseJacobian::colors() const { return state_->method.colours; }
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
  return state_->compiled_by([&](ListFunctionRef f, const TensorList& examples) {
    return export_with_pattern(f, name, examples, state_->layout.get());
  });
}

void SparseJacobian::require_connectivities(const TensorList& leaves) const {
  const ErrorContext context(state_->method.transform);
  state_->method.connectivities.check(leaves);
}

Tensor SparseJacobian::values_at(const TensorList& leaves) const {
  const char* const transform = state_->method.transform;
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
