#include "lamina/ops/elementwise.hpp"
#include "lamina/ops/reduction.hpp"
#include "src/cpu/composites.hpp"
#include "src/ops/blocks.hpp"
#include "src/ops/order_reversal.hpp"
#include "src/ops/reduction.hpp"
#include "src/ops/validation.hpp"

namespace lamina {

using namespace detail;

Tensor detail::peak_positions(const Cumulative& op, const Tensor& x, const Tensor& peaks) {
  const Tensor positions = iota(x.shape(), op.axis, x.device());
  const Tensor is_peak = (x == peaks) | isnan(x);
  // The latest is the highest position, or in reverse the highest negated one.
  const Tensor latest = bind(op, where(is_peak, op.reverse ? -positions : positions, -x.shape()[op.axis]));
  return op.reverse ? -latest : latest;
}

namespace {

Tensor accumulate(Combiner combiner, const Tensor& x, Dim dim) {
  const Cumulative scan{combiner, checked_axis(dim, x.ndim()), false};
  return x.ndim() == 0 ? reshape_to(bind(scan, insert_axis(x, 0)), {}) : bind(scan, x);
}

}  // namespace

Tensor cumsum(const Tensor& input, Dim dim) {
  const OpScope op("cumsum", input);
  return accumulate(Combiner::Sum, widen_integers(input), dim);
}

Tensor cumprod(const Tensor& input, Dim dim) {
  const OpScope op("cumprod", input);
  return accumulate(Combiner::Prod, widen_integers(input), dim);
}

Tensor logcumsumexp(const Tensor& input, Dim dim) {
  const OpScope op("logcumsumexp", input);
  return accumulate(Combiner::LogSumExp, convert(input, floating_dtype(input.dtype())), dim);
}

ValuesAndIndices cummax(const Tensor& input, Dim dim) {
  const OpScope op("cummax", input);
  const Cumulative scan{Combiner::Max, checked_axis(dim, input.ndim()), false};
  if (input.ndim() == 0) return {input, filled(with_dtype(type_of(input), int64), 0)};
  if (scan.axis == input.ndim() - 1 && runs_eagerly_on_cpu(Inputs::of(input))) {
    const auto [values, indices] = host::running_peaks(input);
    return {values, indices};
  }
  const Tensor peaks = bind(scan, input);
  return {peaks, peak_positions(scan, input, peaks)};
}

ValuesAndIndices cummin(const Tensor& input, Dim dim) {
  const OpScope op("cummin", input);
  const auto [peaks, indices] = cummax(mirror_image(input), dim);
  return {mirror_image(peaks), indices};
}

}  // namespace lamina
