#include "lamina/ops/elementwise.hpp"
#include "lamina/ops/reduction.hpp"
#include "src/ops/reduction.hpp"
#include "src/ops/shape.hpp"
#include "src/ops/validation.hpp"

namespace lamina {

using namespace detail;

Tensor detail::gather_along(const Tensor& x, std::int64_t axis, const Tensor& positions) {
  const std::int64_t last = x.ndim() - 1;
  return move_axis(bind(Gather{last, last}, move_axis(x, axis, last), move_axis(positions, axis, last)), last, axis);
}

namespace {

ValuesAndIndices reshaped(const ValuesAndIndices& sorted, const Shape& shape) {
  return {reshape_to(sorted.values, shape), reshape_to(sorted.indices, shape)};
}

ValuesAndIndices take_sorted(const ArgSort& ranks, const Tensor& x) {
  const Tensor positions = bind(ranks, x);
  return {gather_along(x, ranks.axis, positions), positions};
}

ArgSort all_ranks(const Tensor& x, Dim dim, bool descending) {
  const std::int64_t axis = checked_axis(dim, x.ndim());
  return {axis, descending, 0, x.shape()[axis]};
}

Tensor position_of_extreme(Combiner combiner, const Tensor& x, std::optional<Dim> dim, bool keepdim) {
  if (x.dtype() == boolean) fail<DTypeError>("input must hold numbers, got bool; convert it with to(int32)");
  const Axes axes = reduced_axes(dim ? Dims(*dim) : Dims(), x.ndim());
  require_elements(x.shape(), axes);
  const Tensor position =
      axes.size() == 1 ? bind(ArgReduce{combiner, axes[0]}, x) : bind(ArgReduce{combiner, 0}, flattened(x));
  return keep_axes(position, keepdim, x.shape(), axes);
}

// Along the last axis, in the order of sort: NaN comes last.
void check_ascending(const Tensor& sequence) {
  const std::int64_t axis = sequence.ndim() - 1;
  const std::int64_t steps = sequence.shape().back() - 1;
  if (steps <= 0) return;
  const Tensor earlier = slice_axis(sequence, axis, {.size = steps});
  const Tensor later = slice_axis(sequence, axis, {.start = 1, .size = steps});
  check_values(ErrorKind::Value, (earlier <= later) | isnan(later), "sorted_sequence must ascend, but {} follows {}",
               {later, earlier});
}

}  // namespace

Tensor argmax(const Tensor& input, std::optional<Dim> dim, bool keepdim) {
  const OpScope op("argmax", input);
  return position_of_extreme(Combiner::Max, input, dim, keepdim);
}

Tensor argmin(const Tensor& input, std::optional<Dim> dim, bool keepdim) {
  const OpScope op("argmin", input);
  return position_of_extreme(Combiner::Min, input, dim, keepdim);
}

Tensor argsort(const Tensor& input, Dim dim, bool descending) {
  const OpScope op("argsort", input);
  const Tensor x = at_least_1d(input);
  return reshape_to(bind(all_ranks(x, dim, descending), x), input.shape());
}

ValuesAndIndices sort(const Tensor& input, Dim dim, bool descending) {
  const OpScope op("sort", input);
  const Tensor x = at_least_1d(input);
  return reshaped(take_sorted(all_ranks(x, dim, descending), x), input.shape());
}

ValuesAndIndices topk(const Tensor& input, std::int64_t k, Dim dim, bool largest) {
  const OpScope op("topk", input);
  const Tensor x = at_least_1d(input);
  ArgSort ranks = all_ranks(x, dim, largest);
  if (k < 0 || k > ranks.count)
    fail<ShapeError>("k must be from 0 to {}, the size of dim {}, got {}", ranks.count, ranks.axis, k);
  ranks.count = k;
  const ValuesAndIndices top = take_sorted(ranks, x);
  return input.ndim() == 0 && k == 1 ? reshaped(top, {}) : top;
}

ValuesAndIndices median(const Tensor& input, Dim dim, bool keepdim) {
  const OpScope op("median", input);
  const Axes axes = reduced_axes(dim, input.ndim());
  require_elements(input.shape(), axes);
  const Tensor x = at_least_1d(input);
  const std::int64_t axis = checked_axis(dim, x.ndim());
  Tensor position = bind(ArgSort{axis, false, (x.shape()[axis] - 1) / 2, 1}, x);
  if (is_floating(x.dtype())) {
    const Tensor peak = insert_axis(bind(ArgReduce{Combiner::Max, axis}, x), axis);
    position = where(isnan(gather_along(as_constant(x), axis, peak)), peak, position);
  }
  return reshaped({gather_along(x, axis, position), position},
                  keepdim ? with_ones_at(input.shape(), axes) : erased(x.shape(), axis));
}

Tensor median(const Tensor& input) {
  const OpScope op("median", input);
  const Tensor x = flattened(input);
  if (x.numel() == 0 && is_floating(x.dtype())) return mean_over(x, {0});  // NaN, as for any average of nothing.
  require_elements(input.shape(), axis_range(0, input.ndim()));
  Tensor middle = median(as_constant(x), 0).values;
  if (!is_floating(x.dtype())) return middle;
  // The maximum of the elements that equal the median is the median, and shares its derivative among them.
  return amax(where((x == middle) | isnan(x), x, -infinity));
}

Tensor searchsorted(const Tensor& sorted_sequence, const Tensor& input, bool right) {
  const OpScope op("searchsorted", sorted_sequence, input);
  const std::int64_t batch_rank = sorted_sequence.ndim() - 1;
  if (batch_rank < 0) fail<ShapeError>("sorted_sequence must have at least one dim, got shape []");
  if (batch_rank > 0 && (input.ndim() != sorted_sequence.ndim() ||
                         sublist(input.shape(), 0, batch_rank) != sublist(sorted_sequence.shape(), 0, batch_rank)))
    fail<ShapeError>("sorted_sequence must have one dim, or match input in all but the last, got {} and {}",
                     sorted_sequence.shape(), input.shape());
  check_ascending(as_constant(sorted_sequence));
  const DType dtype = promoted_dtype({sorted_sequence, input});
  const Tensor values = convert(batch_rank == 0 ? flattened(input) : input, dtype);
  return reshape_to(bind(SearchSorted{right}, convert(sorted_sequence, dtype), values), input.shape());
}

}  // namespace lamina
