#include "lamina/ops/elementwise.hpp"
#include "lamina/ops/indexing.hpp"
#include "src/ops/elementwise.hpp"
#include "src/ops/indexing.hpp"

namespace lamina {

using namespace detail;

Tensor take(const Tensor& input, Dim dim, const Tensor& index, const TakeOptions& options) {
  const OpScope op("take", input, index);
  const std::int64_t axis = checked_axis(dim, input.ndim());
  require_integer("index", index);
  const Tensor table = at_least_1d(input);
  const std::int64_t size = table.shape()[axis];
  const Shape shape = joined(sublist(table.shape(), 0, axis), index.shape(), sublist(table.shape(), axis + 1));
  op.limit_rank(rank_of(shape));
  require_valid_shape(shape);

  // An empty dim has nothing to clamp to.
  if (options.out_of_range == OutOfRange::Error || (options.out_of_range == OutOfRange::Clamp && size == 0))
    return bind(Gather{axis, 0}, table, checked_indices(index, axis, size, Negative::IsAnError));
  const Tensor positions = convert(index, int64);
  const Tensor nearest = clamp(positions, 0, size - 1);
  if (options.out_of_range == OutOfRange::Clamp) return bind(Gather{axis, 0}, table, nearest);

  Tensor fill = *Conformed(options.fill_value, with_shape(type_of(input), shape));
  if (size == 0) return fill;
  const Axes others = joined(axis_range(0, axis), axis_range(axis + index.ndim(), rank_of(shape)));
  return bind(Select{}, unreduce(positions == nearest, shape, others), bind(Gather{axis, 0}, table, nearest), fill);
}

}  // namespace lamina
