// jacfwd is vmap of jvp over a basis, and jacrev is vmap of vjp.
#include "transforms/jacobian.hpp"

#include <range/v3/view/enumerate.hpp>

#include "lamina/ops/elementwise.hpp"
#include "src/ops/identity.hpp"
#include "transforms/arguments.hpp"
#include "transforms/collectives/collectives.hpp"
#include "transforms/collectives/sharding.hpp"
#include "transforms/control/record_body.hpp"
#include "transforms/directions/directions.hpp"
#include "transforms/jvp.hpp"
#include "transforms/transpose.hpp"
#include "transforms/vmap.hpp"

namespace lamina::detail {
namespace {

// So few directions gain too little from skipping to repay a recording of the function.
constexpr std::int64_t max_unrolled_directions = 16;

std::int64_t basis_size_of(const Tensor& part) { return is_floating(part.dtype()) ? part.numel() : 0; }

// A chunk of the rows of the identity matrix over all the floating elements of `space`, cut into a batch for each
// tensor: a mask, and the position of its one true element, which may lie in another tensor.
BatchedList basis_rows(const TensorList& space, const Chunk& chunk) {
  BatchedList basis;
  std::int64_t first = chunk.first;
  for (const Tensor& part : space) {
    const TensorType type{{chunk.count, basis_size_of(part)}, boolean, part.device()};
    require_valid_shape(type.shape);
    Tensor rows = chunk.offset.defined() ? Tensor() : shifted_identity(type, first);
    Tensor positions = iota({chunk.count}, 0, part.device());
    if (first != 0) positions = positions + first;
    if (chunk.offset.defined()) {
      positions = positions + move_to(chunk.offset, part.device());
      rows = insert_axis(positions, 1) == iota({basis_size_of(part)}, 0, part.device());
    }
    basis.push_back({basis_size_of(part) > 0 ? reshape_to(rows, inserted(part.shape(), 0, chunk.count)) : rows, 0});
    basis.push_back({positions, 0});
    first -= basis_size_of(part);
  }
  return basis;
}

// Applies a linear function to every basis vector of `space`, for a derivative at `point`. `graph` is what it runs, if
// it runs nothing else. `is_shared` says which of its results do not depend on the vector.
struct OverBasis {
  OverBasis(const JacobianCall& call, const TensorList& its_space, const TensorList& point, const Graph* graph,
            FunctionRef<TensorList(std::span<const Masked>)> f, FunctionRef<bool(std::size_t)> is_shared)
      : space(its_space) {
    require_chunk_size(call.transform, call.options.chunk_size);
    for (const Tensor& part : space) starts.push_back(checked_numel({starts.back() + basis_size_of(part)}));
    bool skips = false;
    const auto of_row = [&](const TensorList& row) {
      std::vector<Masked> vector;
      for (const auto& [i, part] : ranges::views::enumerate(space)) {
        vector.push_back(basis_size_of(part) > 0 ? Masked::seed(row[2 * i], part.dtype(), skips ? TensorList() : point)
                                                 : Masked::zeros(type_of(part)));
        if (vector.back().mask.defined()) vector.back().position = row[2 * i + 1];
      }
      return f(vector);
    };
    const auto run_chunk = [&](const Chunk& chunk) {
      const BatchedList basis = basis_rows(space, chunk);
      skips = graph != nullptr && !chunk.offset.defined() && may_skip_directions(*graph, chunk.count);
      if (skips) return run_skipping_directions(call.transform, chunk.count, basis, of_row);
      return run_batched(call.transform, chunk.count, basis, of_row, BatchOf::Directions);
    };
    results = run_shared_out(call.transform, call.ranks, call.x, {0, starts.back(), {}}, call.options.chunk_size,
                             run_chunk, is_shared);
  }

  // One result for the basis vectors of one part of the space, with that part's shape in front or behind.
  Tensor block(std::size_t result, std::size_t part, bool part_first) const {
    const Shape own = results[result].example_shape();
    const Shape shape = part_first ? joined(space[part].shape(), own) : joined(own, space[part].shape());
    require_valid_rank(rank_of(shape));
    require_valid_shape(shape);
    if (basis_size_of(space[part]) == 0) return filled(with_shape(type_of(results[result].value), shape), 0);
    const std::int64_t axis = part_first ? 0 : rank_of(own);
    const Tensor all = batch_at(results[result], starts.back(), axis);
    return reshape_to(slice_axis(all, axis, {.start = starts[part], .size = space[part].numel()}), shape);
  }

  // A result that does not depend on the basis vector, though a custom rule may have batched it.
  Tensor shared(std::size_t result) const {
    const Batched& value = results[result];
    if (!value.axis) return value.value;
    return starts.back() > 0 ? take_at(value.value, *value.axis, 0)
                             : filled(with_shape(type_of(value.value), value.example_shape()), 0);
  }

  const TensorList& space;
  IntList starts{0};
  BatchedList results;
};

// In a body, each direction may need its own guarded copy of a product's weights. So eager code first tries without
// masks, which could only have turned a NaN into a number. The positions stay.
TensorList pull_back_basis(const LinearMap& map, std::span<const Masked> vector) {
  const Graph& graph = *map.program.graph;
  if (graph.depth > 0 && !graph.effects.calls_user && std::ranges::none_of(map.residuals, is_recorded)) {
    const auto plain = list_of<Cotangents>(
        vector, [](const Masked& part) { return Masked{.value = part.dense(), .position = part.position}; });
    TensorList results = run_backward_dense(graph, map.residuals, plain);
    if (std::ranges::all_of(results, is_known_finite)) return results;
  }
  return run_backward_dense(graph, map.residuals, vector);
}

FlatJacobian by_columns(const JacobianCall& call, const Graph* graph,
                        FunctionRef<ValuesAndTangents(std::span<const Masked>)> push) {
  std::size_t outputs = 0;
  const auto pushed = [&](std::span<const Masked> e) {
    const ValuesAndTangents out = push(e);
    outputs = out.tangents.size();
    return chain(out.tangents, out.result.values, out.result.aux);
  };
  const OverBasis columns(call, call.x, call.x, graph, pushed, [&](std::size_t i) { return i >= outputs; });

  FlatJacobian jacobian;
  for (std::size_t i = outputs; i < columns.results.size(); ++i)
    (i < 2 * outputs ? jacobian.result.values : jacobian.result.aux).push_back(columns.shared(i));
  for (std::size_t i = 0; i < outputs; ++i)
    for (std::size_t j = 0; j < call.x.size(); ++j)
      jacobian.blocks.push_back(convert(columns.block(i, j, false), call.x[j].dtype()));
  return jacobian;
}

}  // namespace

std::int64_t basis_size(const TensorList& space) {
  std::int64_t size = 0;
  for (const Tensor& part : space) size = checked_numel({size + basis_size_of(part)});
  return size;
}

bool is_compiled_at(const TensorList& x) {
  return tracing.capturing_layer != nullptr && !x.empty() &&
         std::ranges::all_of(x, [](const Tensor& leaf) { return try_read(leaf) == nullptr && is_recorded(leaf); });
}

RecordedFunction::RecordedFunction(const JacobianCall& call, FlatFunction f) {
  const ScopedValue one_more(tracing.pending_derivatives, tracing.pending_derivatives + 1);
  closure = record_body(call.transform, types_of(call.x), [&](const TensorList& x) {
    const FlatResult result = call_user(call.transform, f, x);
    values = result.values.size();
    return chain(result.values, result.aux);
  });
}

FlatResult RecordedFunction::operator()(const TensorList& x) const {
  const auto [own, aux] = parts_of(run(*closure.graph, chain(x, closure.captures)), values);
  return {own, aux};
}

FlatJacobian by_forward_mode(const JacobianCall& call, FlatFunction f, const Graph* graph) {
  const Ranks* const before = std::exchange(tracing.last_ranks, nullptr);
  FlatJacobian jacobian =
      by_columns(call, graph, [&](std::span<const Masked> e) { return masked_jvp(call.transform, f, call.x, e); });
  if (call.ranks != nullptr) require_replicated_result(call.ranks, jacobian.result.values);
  // All ranks have moved their arguments together.
  if (tracing.last_ranks == nullptr) tracing.last_ranks = before;
  else if (tracing.last_ranks != call.ranks) require_replicated_arguments(tracing.last_ranks, call.x);
  return jacobian;
}

FlatJacobian by_forward_mode(const JacobianCall& call, const Linearized& linear) {
  const Graph& tape = *linear.map.program.graph;
  return by_columns(call, &tape, [&](std::span<const Masked> e) {
    const auto push = [&](const TensorList& tangents) { return run(tape, chain(tangents, linear.map.residuals)); };
    return ValuesAndTangents{linear.result, run_with_masks(call.transform, e, push)};
  });
}

FlatJacobian by_reverse_mode(const JacobianCall& call, const Linearized& linear) {
  const TensorList& y = linear.result.values;
  const auto pull = [&](std::span<const Masked> e) { return pull_back_basis(linear.map, e); };
  const OverBasis rows(call, y, linear.map.residuals, linear.map.program.graph.get(), pull,
                       [](std::size_t) { return false; });

  if (call.ranks != nullptr) require_replicated_result(call.ranks, y);

  FlatJacobian jacobian{linear.result, {}};
  for (std::size_t i = 0; i < y.size(); ++i)
    for (std::size_t j = 0; j < call.x.size(); ++j) jacobian.blocks.push_back(rows.block(j, i, true));
  return jacobian;
}

FlatJacobian flat_jacrev(const char* transform, FlatFunction f, const TensorList& x, const JacobianOptions& options,
                         const Ranks* ranks) {
  const ErrorContext context(transform);
  const auto linearize = [&] { return flat_linearize(transform, f, x); };
  return by_reverse_mode({transform, x, options, ranks}, ranks != nullptr ? with_errors_held(linearize) : linearize());
}

FlatJacobian flat_jacfwd(const char* transform, FlatFunction f, const TensorList& x, const JacobianOptions& options,
                         const Ranks* ranks) {
  require_differentiable(transform, x);
  const ErrorContext context(transform);
  const JacobianCall call{transform, x, options, ranks};
  if (const std::int64_t size = basis_size(x);
      size <= max_unrolled_directions || size > max_skipped_directions || ranks != nullptr || !is_compiled_at(x))
    return by_forward_mode(call, f, nullptr);
  const RecordedFunction recorded(call, f);
  return by_forward_mode(call, recorded, recorded.closure.graph.get());
}

}  // namespace lamina::detail
