#include "src/cpu/indexing.hpp"

#include "src/cpu/shape.hpp"
#include "transforms/sparse/dependence.hpp"

namespace lamina::detail::sparse {
namespace {

// The sets of an index, repeated to the shape of what it gathers.
Tensor spread_index(const Tensor& index, const Shape& gathered, std::int64_t axis, std::int64_t batch_rank) {
  const std::int64_t end = axis + index.ndim() - batch_rank;
  return unreduce(maybe_nonzero(index), gathered,
                  joined(axis_range(batch_rank, axis), axis_range(end, rank_of(gathered))));
}

}  // namespace

// An index that is not known may pick any element along the axis.
Tensor Dependence::rule(const Gather& op, const Facts& operand, const Facts& index) {
  if (index.known.defined()) return bind(op, operand.sets, index.known);
  const Shape shape = result_type(op, type_of(operand.sets), type_of(index.sets)).shape;
  const Axes listed = axis_range(op.axis, op.axis + index.sets.ndim() - op.batch_rank);
  return products(unreduce(sums_along(operand.sets, {op.axis}), shape, listed),
                  spread_index(index.sets, shape, op.axis, op.batch_rank));
}

// A step of a loop that writes a few elements of a table costs those, and not the table.
Facts Dependence::update(const Scatter& op, Facts table, const Tensor& index, const Facts& updates) {
  const Shape shape = table.sets.shape();
  if (numel_of(shape) == 0) return table;
  if (!updates.known.defined()) table.known = Tensor();
  if (table.known.defined() && !host::try_scatter_in_place(op, table.known, index, updates.known))
    table.known = bind(op, table.known, index, updates.known);
  if (!dense(table.sets).is_exclusive() || !dense(table.sets).is_row_major)
    table.sets = host::row_major_copy(table.sets);

  Tensor& all = positions_[numel_of(shape)];
  if (!all.defined()) all = flat_positions({numel_of(shape)});
  const Tensor positions = bind(op.place(), reshape_to(all, shape), index);
  if (!op.combiner)
    for (const std::int64_t position : std::span(positions.data<std::int64_t>(), positions.numel()))
      writable(table.sets)[position] = always_zero;
  add_at(table.sets, positions, updates.sets);
  if (!touches_few(op.place(), shape, index.shape())) all = Tensor();
  return table;
}

Tensor Dependence::rule(const Scatter& op, const Facts& operand, const Facts& index, const Facts& updates) {
  const Shape& shape = operand.sets.shape();
  if (numel_of(shape) == 0) return operand.sets;
  const Tensor placed = products(updates.sets, spread_index(index.sets, updates.sets.shape(), op.axis, op.batch_rank));
  const Axes listed = axis_range(op.axis, op.axis + index.sets.ndim() - op.batch_rank);
  return sums(operand.sets, unreduce(sums_along(placed, listed), shape, {op.axis}));
}

}  // namespace lamina::detail::sparse
