#include "lamina/ops/reduction.hpp"

#include <cmath>

#include "lamina/ops/elementwise.hpp"
#include "src/ops/blocks.hpp"
#include "src/ops/complex.hpp"
#include "src/ops/reduction.hpp"
#include "src/ops/validation.hpp"

namespace lamina {

using namespace detail;

void detail::require_elements(const Shape& shape, const Axes& axes) {
  for (const std::int64_t axis : axes)
    if (shape[axis] == 0) fail<ShapeError>("dim {} of shape {} is empty; it needs at least one element", axis, shape);
}

Tensor detail::mean_over(const Tensor& x, const Axes& axes) {
  return reduce(Combiner::Sum, x, axes) / reduced_count(x.shape(), axes);
}

Tensor detail::minus_mean(const Tensor& x, const Axes& axes) {
  return x - unreduce(mean_over(x, axes), x.shape(), axes);
}

Tensor detail::minus_peak(const Tensor& x, const Axes& axes) {
  return x - unreduce(reduce(Combiner::Max, as_constant(x), axes), x.shape(), axes);
}

namespace {

Tensor reduce_dims(Combiner combiner, const Tensor& x, const Dims& dim, bool keepdim) {
  const Axes axes = reduced_axes(dim, x.ndim());
  return keep_axes(bind(Reduce{combiner, axes}, x), keepdim, x.shape(), axes);
}

Tensor extreme(Combiner combiner, const Tensor& x, const Dims& dim, bool keepdim) {
  require_elements(x.shape(), reduced_axes(dim, x.ndim()));
  return reduce_dims(combiner, x, dim, keepdim);
}

// x less its mean. Taking away the first element beforehand makes that exactly 0 where all the elements are equal.
Tensor deviations(const Tensor& x, const Axes& axes) {
  if (x.numel() == 0) return x;
  Tensor origin = as_constant(x);
  for (const std::int64_t axis : axes) origin = slice_axis(origin, axis, {.size = 1});
  return minus_mean(x - origin, axes);
}

double degrees_of_freedom(const Shape& shape, const Axes& axes, double correction) {
  const auto count = static_cast<double>(reduced_count(shape, axes));
  return count == 0 ? 0 : std::max(count - correction, 0.0);
}

}  // namespace

Tensor sum(const Tensor& input, const Dims& dim, bool keepdim) {
  const OpScope op("sum", input);
  if (is_floating(input.dtype())) return reduce_dims(Combiner::Sum, input, dim, keepdim);
  return reduce_dims(Combiner::Sum, widen_integers(input), dim, keepdim);
}

Tensor prod(const Tensor& input, std::optional<Dim> dim, bool keepdim) {
  const OpScope op("prod", input);
  return reduce_dims(Combiner::Prod, widen_integers(input), dim ? Dims(*dim) : Dims(), keepdim);
}

Tensor mean(const Tensor& input, const Dims& dim, bool keepdim) {
  const OpScope op("mean", input);
  require_inexact("input", input);
  const Axes axes = reduced_axes(dim, input.ndim());
  return keep_axes(mean_over(input, axes), keepdim, input.shape(), axes);
}

Tensor all(const Tensor& input, const Dims& dim, bool keepdim) {
  const OpScope op("all", input);
  return reduce_dims(Combiner::Min, convert(input, boolean), dim, keepdim);
}

Tensor any(const Tensor& input, const Dims& dim, bool keepdim) {
  const OpScope op("any", input);
  return reduce_dims(Combiner::Max, convert(input, boolean), dim, keepdim);
}

Tensor count_nonzero(const Tensor& input, const Dims& dim) {
  const OpScope op("count_nonzero", input);
  return sum(convert(input, boolean), dim);
}

Tensor amax(const Tensor& input, const Dims& dim, bool keepdim) {
  const OpScope op("amax", input);
  return extreme(Combiner::Max, input, dim, keepdim);
}

Tensor amin(const Tensor& input, const Dims& dim, bool keepdim) {
  const OpScope op("amin", input);
  return extreme(Combiner::Min, input, dim, keepdim);
}

Tensor logsumexp(const Tensor& input, const Dims& dim, bool keepdim) {
  const OpScope op("logsumexp", input);
  const auto formula = [&](const Tensor& x) { return reduce_dims(Combiner::LogSumExp, x, dim, keepdim); };
  return in_blocks_along(reduced_axes(dim, input.ndim()), formula, convert(input, floating_dtype(input.dtype())));
}

Tensor var(const Tensor& input, const Dims& dim, double correction, bool keepdim) {
  const OpScope op("var", input);
  require_inexact("input", input);
  const Axes axes = reduced_axes(dim, input.ndim());
  const auto squares = [&](const Tensor& x) { return sum(squared_modulus(deviations(x, axes)), dim, keepdim); };
  return in_blocks_along(axes, squares, input) / degrees_of_freedom(input.shape(), axes, correction);
}

Tensor stddev(const Tensor& input, const Dims& dim, double correction, bool keepdim) {
  const OpScope op("stddev", input);
  require_inexact("input", input);
  const Axes axes = reduced_axes(dim, input.ndim());
  const auto length = [&](const Tensor& x) { return reduce_dims(Combiner::Norm, deviations(x, axes), dim, keepdim); };
  return in_blocks_along(axes, length, input) / std::sqrt(degrees_of_freedom(input.shape(), axes, correction));
}

Tensor softmax(const Tensor& input, Dim dim) {
  const OpScope op("softmax", input);
  require_floating("input", input);
  const Axes axes = reduced_axes(dim, input.ndim());
  const auto formula = [&](const Tensor& x) {
    const Tensor terms = exp(minus_peak(x, axes));
    return terms * unreduce(1 / reduce(Combiner::Sum, terms, axes), x.shape(), axes);
  };
  return normalise(host::Normalisation::Softmax, axes, formula, input);
}

Tensor log_softmax(const Tensor& input, Dim dim) {
  const OpScope op("log_softmax", input);
  require_floating("input", input);
  const Axes axes = reduced_axes(dim, input.ndim());
  const auto formula = [&](const Tensor& x) {
    const Tensor shifted = minus_peak(x, axes);
    return shifted - unreduce(log(reduce(Combiner::Sum, exp(shifted), axes)), x.shape(), axes);
  };
  return normalise(host::Normalisation::LogSoftmax, axes, formula, input);
}

}  // namespace lamina
