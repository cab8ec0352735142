#include "lamina/ops/statistics.hpp"

#include "lamina/ops/elementwise.hpp"
#include "lamina/ops/reduction.hpp"
#include "src/ops/indexing.hpp"
#include "src/ops/reduction.hpp"

namespace lamina {

using namespace detail;

Tensor nansum(const Tensor& input, const Dims& dim, bool keepdim) {
  const OpScope op("nansum", input);
  return sum(is_inexact(input.dtype()) ? where(isnan(input), 0, input) : input, dim, keepdim);
}

Tensor nanmean(const Tensor& input, const Dims& dim, bool keepdim) {
  const OpScope op("nanmean", input);
  require_inexact("input", input);
  return nansum(input, dim, keepdim) / convert(sum(!isnan(input), dim, keepdim), input.dtype());
}

Tensor bincount(const Tensor& input, std::int64_t length, const std::optional<Tensor>& weights) {
  const OpScope op("bincount", input, weights);
  require_integer("input", input);
  if (input.ndim() != 1) fail<ShapeError>("input must be 1-d, got shape {}", input.shape());
  if (length < 0) fail<ValueError>("length must be at least 0, got {}", length);
  require_valid_shape({length});
  if (weights && weights->shape() != input.shape())
    fail<ShapeError>("weights must have the shape of input, {}, got {}", input.shape(), weights->shape());
  const Tensor bins = checked_indices(input, 0, length, Negative::IsAnError);
  const Tensor terms = weights ? convert(*weights, floating_dtype(weights->dtype())) : filled_like(bins, 1);
  return add_at({0, 0}, filled(with_shape(type_of(terms), {length}), 0), bins, terms);
}

}  // namespace lamina
