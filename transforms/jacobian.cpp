// jacfwd is vmap of jvp over a basis, and jacrev is vmap of vjp.
#include "src/ops/identity.hpp"
#include "transforms/arguments.hpp"
#include "transforms/vmap.hpp"

namespace lamina::detail {
namespace {

// Rows first to first + count - 1 of the identity matrix over all the floating elements of `space`, cut into a batch
// for each tensor. Only those rows are ever stored.
BatchedList basis_rows(const TensorList& space, std::int64_t first, std::int64_t count) {
  BatchedList basis;
  for (const Tensor& part : space) {
    if (!is_floating(part.dtype())) {
      basis.push_back({filled_like(part, 0)});
      continue;
    }
    require_valid_shape({count, part.numel()});
    const Tensor rows = shifted_identity(with_shape(type_of(part), {count, part.numel()}), first);
    basis.push_back({reshape_to(rows, inserted(part.shape(), 0, count)), 0});
    first -= part.numel();
  }
  return basis;
}

std::int64_t basis_size(const Tensor& part) { return is_floating(part.dtype()) ? part.numel() : 0; }

// Applies a linear function to every basis vector of `space`.
struct OverBasis {
  OverBasis(const char* transform, const TensorList& its_space, const JacobianOptions& options, ListFunctionRef f)
      : space(its_space) {
    require_chunk_size(transform, options.chunk_size);
    for (const Tensor& part : space) starts.push_back(checked_numel({starts.back() + basis_size(part)}));
    const auto run_chunk = [&](std::int64_t first, std::int64_t count) {
      return run_batched(transform, count, basis_rows(space, first, count), f, BatchOf::Directions);
    };
    results = run_in_chunks(starts.back(), options.chunk_size, run_chunk, [](std::size_t) { return true; });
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

}  // namespace

FlatJacobian flat_jacrev(const char* transform, FlatFunction f, const TensorList& x, const JacobianOptions& options) {
  const ErrorContext context(transform);
  const Linearized linear = flat_linearize(transform, f, x);
  const TensorList& y = linear.result.values;
  const OverBasis rows(transform, y, options, [&](const TensorList& e) { return pull_back(transform, linear.map, e); });

  FlatJacobian jacobian{linear.result, {}};
  for (std::size_t i = 0; i < y.size(); ++i)
    for (std::size_t j = 0; j < x.size(); ++j) jacobian.blocks.push_back(rows.block(j, i, true));
  return jacobian;
}

FlatJacobian flat_jacfwd(const char* transform, FlatFunction f, const TensorList& x, const JacobianOptions& options) {
  require_differentiable(transform, x);
  const ErrorContext context(transform);
  std::size_t outputs = 0;
  const OverBasis columns(transform, x, options, [&](const TensorList& e) {
    const ValuesAndTangents out = flat_jvp(transform, f, x, e);
    outputs = out.tangents.size();
    return chain(out.tangents, out.result.values, out.result.aux);
  });

  FlatJacobian jacobian;
  for (std::size_t i = outputs; i < columns.results.size(); ++i)
    (i < 2 * outputs ? jacobian.result.values : jacobian.result.aux).push_back(columns.shared(i));
  for (std::size_t i = 0; i < outputs; ++i)
    for (std::size_t j = 0; j < x.size(); ++j)
      jacobian.blocks.push_back(convert(columns.block(i, j, false), x[j].dtype()));
  return jacobian;
}

}  // namespace lamina::detail
