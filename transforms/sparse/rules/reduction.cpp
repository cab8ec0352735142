#include "src/cpu/shape.hpp"
#include "transforms/sparse/dependence.hpp"

namespace lamina::detail::sparse {
namespace {

// Calls step(from, to, number) for each two neighbours along the axis, in the direction of a scan. The first two are
// row-major positions, and the last is that of the step in a tensor that is one shorter.
template <std::invocable<std::int64_t, std::int64_t, std::int64_t> Step>
void for_each_step(const Shape& shape, std::int64_t axis, bool reverse, const Step& step) {
  const std::int64_t lines = numel_of(sublist(shape, 0, axis));
  const std::int64_t stride = numel_of(sublist(shape, axis + 1));
  const std::int64_t steps = (shape[axis] - 1) * stride;
  for (std::int64_t line = 0; line < lines; ++line) {
    for (std::int64_t i = 0; i < steps; ++i) {
      const std::int64_t number = line * steps + (reverse ? steps - 1 - i : i);
      const std::int64_t low = number + line * stride;
      reverse ? step(low + stride, low, number) : step(low, low + stride, number);
    }
  }
}

}  // namespace

Tensor Dependence::running_sums(const Tensor& x, std::int64_t axis, bool reverse) {
  Tensor result = host::row_major_copy(x);
  Set* const y = writable(result);
  for_each_step(x.shape(), axis, reverse,
                [&](std::int64_t from, std::int64_t to, std::int64_t) { y[to] = sets.sum(y[from], y[to]); });
  return result;
}

Tensor Dependence::rule(const Reduce& op, const Facts& x) {
  const Tensor all = sums_along(x.sets, op.axes);
  const bool keeps_zero = op.combiner == Combiner::Sum || (op.combiner == Combiner::Max && x.sets.numel() > 0);
  return keeps_zero ? all : maybe_nonzero(all);
}

Tensor Dependence::rule(const ArgReduce& op, const Facts& x) { return maybe_nonzero(sums_along(x.sets, {op.axis})); }

Tensor Dependence::rule(const Cumulative& op, const Facts& x) {
  const Tensor all = running_sums(x.sets, op.axis, op.reverse);
  return op.combiner == Combiner::LogSumExp ? maybe_nonzero(all) : all;
}

Tensor Dependence::rule(const Recurrence& op, const Facts& a, const Facts& b) {
  Tensor result = host::row_major_copy(b.sets);
  Set* const y = writable(result);
  const std::span factors = sets_in(a.sets);
  for_each_step(result.shape(), op.axis, op.reverse, [&](std::int64_t from, std::int64_t to, std::int64_t number) {
    y[to] = sets.sum(sets.product(factors[number], y[from]), y[to]);
  });
  return result;
}

Tensor Dependence::rule(const SearchSorted&, const Facts& sorted, const Facts& values) {
  return mixtures(spread_over(sums_along(sorted.sets, {sorted.sets.ndim() - 1}), values.sets.shape()), values.sets);
}

}  // namespace lamina::detail::sparse
