// jacfwd is vmap of jvp over a basis, and jacrev is vmap of vjp.
#include <range/v3/view/enumerate.hpp>

#include "lamina/ops/elementwise.hpp"
#include "src/ops/identity.hpp"
#include "transforms/arguments.hpp"
#include "transforms/chunks.hpp"
#include "transforms/jvp.hpp"
#include "transforms/transpose.hpp"
#include "transforms/vmap.hpp"

namespace lamina::detail {
namespace {

std::int64_t basis_size(const Tensor& part) { return is_floating(part.dtype()) ? part.numel() : 0; }

// A chunk of the rows of the identity matrix over all the floating elements of `space`, cut into a batch for each
// tensor: a mask, and the position of its one true element, which may lie in another tensor.
BatchedList basis_rows(const TensorList& space, const Chunk& chunk) {
  BatchedList basis;
  std::int64_t first = chunk.first;
  for (const Tensor& part : space) {
    const TensorType type{{chunk.count, basis_size(part)}, boolean, part.device()};
    require_valid_shape(type.shape);
    Tensor rows = chunk.offset.defined() ? Tensor() : shifted_identity(type, first);
    Tensor positions = iota({chunk.count}, 0, part.device());
    if (first != 0) positions = positions + first;
    if (chunk.offset.defined()) {
      positions = positions + move_to(chunk.offset, part.device());
      rows = insert_axis(positions, 1) == iota({basis_size(part)}, 0, part.device());
    }
    basis.push_back({basis_size(part) > 0 ? reshape_to(rows, inserted(part.shape(), 0, chunk.count)) : rows, 0});
    basis.push_back({positions, 0});
    first -= basis_size(part);
  }
  return basis;
}

// Applies a linear function to every basis vector of `space`, for a derivative at `point`. `is_shared` says which of
// its results do not depend on the vector.
struct OverBasis {
  OverBasis(const char* transform, const TensorList& its_space, const TensorList& point, const JacobianOptions& options,
            FunctionRef<TensorList(std::span<const Masked>)> f, FunctionRef<bool(std::size_t)> is_shared)
      : space(its_space) {
    require_chunk_size(transform, options.chunk_size);
    for (const Tensor& part : space) starts.push_back(checked_numel({starts.back() + basis_size(part)}));
    const auto of_row = [&](const TensorList& row) {
      std::vector<Masked> vector;
      for (const auto& [i, part] : ranges::views::enumerate(space)) {
        vector.push_back(basis_size(part) > 0 ? Masked::seed(row[2 * i], part.dtype(), point)
                                              : Masked::zeros(type_of(part)));
        if (vector.back().mask.defined()) vector.back().position = row[2 * i + 1];
      }
      return f(vector);
    };
    const auto run_chunk = [&](const Chunk& chunk) {
      return run_batched(transform, chunk.count, basis_rows(space, chunk), of_row, BatchOf::Directions);
    };
    results = run_in_chunks(transform, {0, starts.back(), {}}, options.chunk_size,
                            space.empty() ? cpu : space[0].device(), run_chunk, is_shared);
  }

  // One result for the basis vectors of one part of the space, with that part's shape in front or behind.
  Tensor block(std::size_t result, std::size_t part, bool part_first) const {
    const Shape own = results[result].example_shape();
    const Shape shape = part_first ? joined(space[part].shape(), own) : joined(own, space[part].shape());
    require_valid_rank(rank_of(shape));
    require_valid_shape(shape);
    if (basis_size(space[part]) == 0) return filled(with_shape(type_of(results[result].value), shape), 0);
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

}  // namespace

FlatJacobian flat_jacrev(const char* transform, FlatFunction f, const TensorList& x, const JacobianOptions& options) {
  const ErrorContext context(transform);
  const Linearized linear = flat_linearize(transform, f, x);
  const TensorList& y = linear.result.values;
  const auto pull = [&](std::span<const Masked> e) { return pull_back_basis(linear.map, e); };
  const OverBasis rows(transform, y, linear.map.residuals, options, pull, [](std::size_t) { return false; });

  FlatJacobian jacobian{linear.result, {}};
  for (std::size_t i = 0; i < y.size(); ++i)
    for (std::size_t j = 0; j < x.size(); ++j) jacobian.blocks.push_back(rows.block(j, i, true));
  return jacobian;
}

FlatJacobian flat_jacfwd(const char* transform, FlatFunction f, const TensorList& x, const JacobianOptions& options) {
  require_differentiable(transform, x);
  const ErrorContext context(transform);
  std::size_t outputs = 0;
  const auto push = [&](std::span<const Masked> e) {
    const ValuesAndTangents out = masked_jvp(transform, f, x, e);
    outputs = out.tangents.size();
    return chain(out.tangents, out.result.values, out.result.aux);
  };
  const OverBasis columns(transform, x, x, options, push, [&](std::size_t i) { return i >= outputs; });

  FlatJacobian jacobian;
  for (std::size_t i = outputs; i < columns.results.size(); ++i)
    (i < 2 * outputs ? jacobian.result.values : jacobian.result.aux).push_back(columns.shared(i));
  for (std::size_t i = 0; i < outputs; ++i)
    for (std::size_t j = 0; j < x.size(); ++j)
      jacobian.blocks.push_back(convert(columns.block(i, j, false), x[j].dtype()));
  return jacobian;
}

}  // namespace lamina::detail
