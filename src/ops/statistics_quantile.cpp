#include <array>

#include "lamina/ops/elementwise.hpp"
#include "lamina/ops/reduction.hpp"
#include "lamina/ops/statistics.hpp"
#include "src/ops/interpolation.hpp"
#include "src/ops/reduction.hpp"
#include "src/ops/shape.hpp"

namespace lamina {

using namespace detail;

namespace {

// The values of ascending lines, which lie along the first axis, at ranks that need not be whole.
Tensor at_ranks(const Tensor& sorted, const Tensor& rank, std::string_view interpolation) {
  const auto element = [&](const Tensor& position) { return bind(Gather{0, 0}, sorted, convert(position, int64)); };
  if (interpolation == "lower") return element(floor(rank));
  if (interpolation == "higher") return element(ceil(rank));
  if (interpolation == "nearest") return element(round(rank));
  if (interpolation == "midpoint") return 0.5 * element(floor(rank)) + 0.5 * element(ceil(rank));
  const std::int64_t last = sorted.shape()[0] - 1;
  if (last == 0) return element(rank);
  // The last rank ends an interval, and so has a slope by q too.
  const Tensor start = minimum(convert(rank, int64), last - 1);
  const Tensor below = element(start);
  const Tensor weight = convert(rank - start, sorted.dtype());
  return blend(below, element(start + 1), unreduce(weight, below.shape(), axis_range(rank.ndim(), below.ndim())));
}

}  // namespace

Tensor quantile(const Tensor& input, const Operand& q, std::optional<Dim> dim, bool keepdim,
                std::string_view interpolation) {
  const OpScope op("quantile", input, q);
  require_floating("input", input);
  constexpr std::array<std::string_view, 5> methods{"linear", "lower", "higher", "nearest", "midpoint"};
  if (std::ranges::find(methods, interpolation) == methods.end())
    fail<ValueError>(R"(interpolation must be "linear", "lower", "higher", "nearest" or "midpoint", got "{}")",
                     interpolation);
  const Shape levels_shape = common_shape({q});
  if (levels_shape.size() > 1) fail<ShapeError>("q must be a number, 0-d or 1-d, got shape {}", levels_shape);
  const Axes axes = reduced_axes(dim ? Dims(*dim) : Dims(), input.ndim());
  require_elements(input.shape(), axes);
  const Tensor lines = axes.size() == 1 ? input : flattened(input);
  const std::int64_t axis = axes.size() == 1 ? axes[0] : 0;
  const Shape shape = joined(levels_shape, keepdim ? with_ones_at(input.shape(), axes) : erased(lines.shape(), axis));
  op.limit_rank(rank_of(shape));
  require_valid_shape(shape);

  // The ranks have the precision of the input while that can count its elements, so 0.3f of 10 steps is 3.
  const std::int64_t last = lines.shape()[axis] - 1;
  const DType dtype = last >> traits_of(input.dtype()).digits == 0 ? input.dtype() : float64;
  const Tensor levels = conform(q, {levels_shape, dtype, op.device()});
  check_values(ErrorKind::Value, (levels >= 0) & (levels <= 1), "q must be from 0 to 1, got {}", {as_constant(levels)});

  const Tensor sorted = move_axis(sort(lines, axis).values, axis, 0);
  const Tensor largest = take_at(sorted, 0, last);
  return reshape_to(where(isnan(largest), largest, at_ranks(sorted, levels * last, interpolation)), shape);
}

}  // namespace lamina
