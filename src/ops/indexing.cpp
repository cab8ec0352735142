// Reading and writing along one dim.
#include "lamina/ops/indexing.hpp"

#include "lamina/ops/elementwise.hpp"
#include "src/cpu/indexing_range.hpp"
#include "src/ops/blocks.hpp"
#include "src/ops/indexing.hpp"
#include "src/ops/reduction.hpp"

namespace lamina {
namespace detail {

Tensor checked_indices(const Tensor& index, std::int64_t axis, std::int64_t size, Negative negative) {
  const bool wraps = negative == Negative::CountsFromEnd;
  Tensor positions = convert(index, int64);
  if (is_concrete(positions) && positions.device() == cpu && host::is_plainly_in_range(positions, size))
    return positions;
  check_values(ErrorKind::Index, (positions >= (wraps ? -size : 0)) & (positions < size),
               text("index {{}} is out of range for dim {} of size {}", axis, size), {positions});
  if (wraps) return bind(Select{}, positions < 0, positions + size, positions);
  return positions;
}

Tensor checked_fill(const Operand& value, const TensorType& type) {
  if (value.is_tensor() && value.tensor().ndim() != 0)
    fail<ShapeError>("value must be a number or a 0-d tensor, got shape {}", value.tensor().shape());
  return conform(value, type);
}

Tensor write_at(const Gather& place, const Tensor& table, const Tensor& index, const Tensor& updates, bool accumulate) {
  const auto [axis, batch_rank] = place;
  if (accumulate) return add_at(place, table, index, updates);
  if (updates.numel() == 0) return table;

  const Shape batch = sublist(index.shape(), 0, batch_rank);
  const std::int64_t writes = numel_of(sublist(index.shape(), batch_rank));
  if (writes == 1) return bind(Scatter{none, axis, batch_rank}, table, index, updates);

  const Tensor targets = reshape_to(index, joined(batch, Shape{writes}));
  const Tensor candidates = reshape_to(updates, replaced(table.shape(), axis, writes));
  // The CPU's kernel writes in order, but nothing else does.
  if (runs_eagerly_on_cpu(Inputs::of(table, targets, candidates)))
    return bind(Scatter{none, axis, batch_rank}, table, targets, candidates);

  const Tensor numbers = iota(targets.shape(), batch_rank, table.device());
  const Axes shared = joined(axis_range(batch_rank, axis), axis_range(axis + 1, table.ndim()));
  if (touches_few(place, table.shape(), index.shape()) && writes <= table.numel() / index.numel()) {
    // Compare the writes in pairs, clear their elements, and add the last write to each. Adding to -0 changes no bit.
    const Shape pairs = joined(targets.shape(), Shape{writes});
    const Tensor meet = unreduce(targets, pairs, {batch_rank}) == unreduce(targets, pairs, {batch_rank + 1});
    const Tensor last =
        reduce(Combiner::Max, zero_outside(meet, unreduce(numbers, pairs, {batch_rank})), {batch_rank + 1});
    const Tensor terms = bind(Select{}, unreduce(last == numbers, candidates.shape(), shared), candidates,
                              filled_like(candidates, -0.0));
    return bind(Scatter{Combiner::Sum, axis, batch_rank}, fill_at(place, table, targets, -0.0), targets, terms);
  }

  // Find the highest number of a write that reaches each position, and read that write's update.
  const Tensor unwritten = filled(with_shape(type_of(index), joined(batch, Shape{table.shape()[axis]})), -1);
  const Tensor winner = bind(Scatter{Combiner::Max, batch_rank, batch_rank}, unwritten, targets, numbers);
  return bind(Select{}, unreduce(winner >= 0, table.shape(), shared), bind(place, candidates, winner), table);
}

Tensor write_region(const Tensor& x, const Region& region, const Tensor& values) {
  if (values.numel() == x.numel()) return reshape_to(values, x.shape());
  const Assemble place{x.shape(), {region}};
  return bind(Select{}, bind(place, filled(with_dtype(type_of(values), boolean), true)), bind(place, values), x);
}

Tensor write_where(const Tensor& x, std::int64_t axis, const Tensor& chosen, const Tensor& values) {
  return bind(Select{}, unreduce(chosen, x.shape(), other_axes({axis}, x.ndim())), values, x);
}

}  // namespace detail

using namespace detail;

namespace {

// The checked positions of an index that lists places along one axis.
Tensor listed_positions(const Tensor& table, std::int64_t axis, const Tensor& index, Negative negative) {
  require_integer("index", index);
  if (index.ndim() > 1) fail<ShapeError>("index must be 0-d or 1-d, got shape {}", index.shape());
  return checked_indices(flattened(index), axis, table.shape()[axis], negative);
}

// The leading corner of x that an index of this shape covers, with all of `whole_axis` if there is one.
Region covered_region(std::string_view parameter, const Tensor& x, const Shape& index,
                      std::optional<std::int64_t> whole_axis) {
  if (rank_of(index) != x.ndim())
    fail<ShapeError>("index and {} must have as many dims, got shapes {} and {}", parameter, index, x.shape());
  const Shape corner = whole_axis ? replaced(index, *whole_axis, x.shape()[*whole_axis]) : index;
  for (std::int64_t axis = 0; axis < x.ndim(); ++axis)
    if (corner[axis] > x.shape()[axis])
      fail<ShapeError>("index must be no larger than {} in dim {}, got shapes {} and {}", parameter, axis, index,
                       x.shape());
  return whole_region(corner);
}

// With the indexed axis last, all the others are batch axes.
Gather along_last_axis(const Tensor& x) { return {x.ndim() - 1, x.ndim() - 1}; }

Tensor scatter_along(const Tensor& input, Dim dim, const Tensor& index, const Operand& src, bool accumulate) {
  const std::int64_t axis = checked_axis(dim, input.ndim());
  require_integer("index", index);
  if (src.is_tensor()) require_same_dtype("input", input, "src", src.tensor());
  if (index.numel() == 0) return input;

  const Tensor table = at_least_1d(input);
  const Tensor places = at_least_1d(index);
  const Region region = covered_region("input", table, places.shape(), axis);
  Tensor updates =
      src.is_tensor() ? at_least_1d(src.tensor()) : conform(src, with_dtype(type_of(places), input.dtype()));
  updates = slice_region(updates, covered_region("src", updates, places.shape(), none));
  const Tensor positions = checked_indices(places, axis, table.shape()[axis], Negative::IsAnError);
  const Tensor written = write_at(along_last_axis(table), move_axis(slice_region(table, region), axis, -1),
                                  move_axis(positions, axis, -1), move_axis(updates, axis, -1), accumulate);
  return reshape_to(write_region(table, region, move_axis(written, -1, axis)), input.shape());
}

Tensor write_span(const Tensor& input, const Tensor& src, std::int64_t axis, const Span& span) {
  Region region = whole_region(input.shape());
  region[axis] = span;
  if (src.shape() != region_shape(region))
    fail<ShapeError>("src must have shape {}, like the part it replaces, got {}", region_shape(region), src.shape());
  return write_region(input, region, convert(src, input.dtype()));
}

}  // namespace

Tensor index_select(const Tensor& input, Dim dim, const Tensor& index) {
  const OpScope op("index_select", input, index);
  const std::int64_t axis = checked_axis(dim, input.ndim());
  if (input.ndim() == 0 && index.numel() != 1)
    fail<ShapeError>("index must have one element for a 0-d input, got shape {}", index.shape());
  const Tensor table = at_least_1d(input);
  require_valid_shape(replaced(table.shape(), axis, index.numel()));
  const Tensor result = bind(Gather{axis, 0}, table, listed_positions(table, axis, index, Negative::IsAnError));
  return reshape_to(result, input.ndim() == 0 ? Shape() : result.shape());
}

Tensor index_add(const Tensor& input, Dim dim, const Tensor& index, const Tensor& source) {
  const OpScope op("index_add", input, index, source);
  const std::int64_t axis = checked_axis(dim, input.ndim());
  require_same_dtype("input", input, "source", source);
  const Tensor table = at_least_1d(input);
  const Tensor updates = at_least_1d(source);
  const Shape wanted = replaced(table.shape(), axis, index.numel());
  if (updates.shape() != wanted)
    fail<ShapeError>("source must have shape {} for an input of shape {} and an index of shape {}, got {}", wanted,
                     input.shape(), index.shape(), source.shape());
  const Tensor positions = listed_positions(table, axis, index, Negative::IsAnError);
  return reshape_to(write_at({axis, 0}, table, positions, updates, true), input.shape());
}

Tensor index_fill(const Tensor& input, Dim dim, const Tensor& index, const Operand& value) {
  const OpScope op("index_fill", input, index, value);
  const std::int64_t axis = checked_axis(dim, input.ndim());
  const Tensor table = at_least_1d(input);
  const Tensor fill = checked_fill(value, type_of(table));
  const Tensor positions = listed_positions(table, axis, index, Negative::CountsFromEnd);
  if (positions.numel() == 1 && table.numel() > 0)
    return reshape_to(write_at({axis, 0}, table, positions, slice_axis(fill, axis, {.size = 1}), false), input.shape());
  const Tensor listed = bind(Scatter{Combiner::Max, 0, 0}, filled({{table.shape()[axis]}, boolean, op.device()}, false),
                             positions, filled(with_dtype(type_of(positions), boolean), true));
  return reshape_to(write_where(table, axis, listed, fill), input.shape());
}

Tensor gather(const Tensor& input, Dim dim, const Tensor& index) {
  const OpScope op("gather", input, index);
  const std::int64_t axis = checked_axis(dim, input.ndim());
  require_integer("index", index);
  if (index.numel() == 0) return filled(with_shape(type_of(input), index.shape()), 0);
  const Tensor table = at_least_1d(input);
  const Tensor places = at_least_1d(index);
  const Tensor corner = slice_region(table, covered_region("input", table, places.shape(), axis));
  const Tensor positions = checked_indices(places, axis, table.shape()[axis], Negative::IsAnError);
  return reshape_to(gather_along(corner, axis, positions), index.shape());
}

Tensor scatter(const Tensor& input, Dim dim, const Tensor& index, const Operand& src) {
  const OpScope op("scatter", input, index, src);
  return scatter_along(input, dim, index, src, false);
}

Tensor scatter_add(const Tensor& input, Dim dim, const Tensor& index, const Tensor& src) {
  const OpScope op("scatter_add", input, index, src);
  return scatter_along(input, dim, index, src, true);
}

Tensor take_along_dim(const Tensor& input, const Tensor& indices, std::optional<Dim> dim) {
  const OpScope op("take_along_dim", input, indices);
  require_integer("indices", indices);
  if (!dim) return gather(flattened(input), 0, flattened(indices));
  if (indices.ndim() != input.ndim())
    fail<ShapeError>("indices and input must have as many dims, got shapes {} and {}", indices.shape(), input.shape());
  const std::int64_t axis = checked_axis(*dim, input.ndim());
  const Tensor table = at_least_1d(input);
  const Tensor places = at_least_1d(indices);
  const std::optional<Shape> others =
      broadcast_shapes(replaced(table.shape(), axis, 1), replaced(places.shape(), axis, 1));
  if (!others)
    fail<ShapeError>("shapes {} and {} must broadcast apart from dim {}", input.shape(), indices.shape(), axis);
  const Shape tables = replaced(*others, axis, table.shape()[axis]);
  const Shape shape = replaced(*others, axis, places.shape()[axis]);
  require_valid_shape(tables);
  require_valid_shape(shape);
  const Tensor positions = checked_indices(places, axis, table.shape()[axis], Negative::CountsFromEnd);
  const Tensor result = gather_along(expand_to(table, tables), axis, expand_to(positions, shape));
  return reshape_to(result, input.ndim() == 0 ? Shape() : result.shape());
}

Tensor slice_scatter(const Tensor& input, const Tensor& src, Dim dim, std::optional<std::int64_t> start,
                     std::optional<std::int64_t> end, std::int64_t step) {
  const OpScope op("slice_scatter", input, src);
  const std::int64_t axis = existing_axis(input, dim);
  return write_span(input, src, axis, checked_slice({start, end, step}, input.shape()[axis]));
}

Tensor select_scatter(const Tensor& input, const Tensor& src, Dim dim, std::int64_t index) {
  const OpScope op("select_scatter", input, src);
  const std::int64_t axis = existing_axis(input, dim);
  return write_span(input, src, axis, checked_position(index, axis, input.shape()[axis]));
}

}  // namespace lamina
