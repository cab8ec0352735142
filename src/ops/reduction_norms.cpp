#include <cmath>

#include "lamina/ops/elementwise.hpp"
#include "lamina/ops/linalg.hpp"
#include "src/ops/reduction.hpp"
#include "src/ops/validation.hpp"

namespace lamina {

using namespace detail;

namespace {

Tensor dominant_magnitude(const Tensor& x, double ord, const Axes& axes) {
  return reduce(ord > 0 ? Combiner::Max : Combiner::Min, abs(x), axes);
}

// m (sum |x / m|^p)^(1 / p) for the dominant magnitude m, so no term exceeds 1. Where m is 0 or infinite it is the
// norm.
Tensor scaled_norm(const Tensor& x, double ord, const Axes& axes) {
  const Tensor scale = dominant_magnitude(as_constant(x), ord, axes);
  const Tensor ratios = x / unreduce(scale, x.shape(), axes);
  // An even power is smooth at 0, and abs would lose its derivatives there.
  const Tensor terms = std::fmod(ord, 2) == 0 ? pow(ratios, ord) : where(ratios == 0, 0, pow(abs(ratios), ord));
  const Tensor norm = scale * pow(reduce(Combiner::Sum, terms, axes), 1 / ord);
  // A second derivative passes through 1 / m^2. Where that underflows, 0^1.5 adds no value or slope but makes it NaN.
  const Tensor is_huge = scale > square_limit_of(x.dtype());
  return where((scale == 0) | isinf(scale), scale,
               norm + where(is_huge & isfinite(norm), pow(norm - as_constant(norm), 1.5), 0));
}

Tensor norm_over(const Tensor& x, double ord, const Axes& axes) {
  if (ord == 2) return bind(Reduce{Combiner::Norm, axes}, x);
  if (is_complex(x.dtype())) return norm_over(abs(x), ord, axes);
  if (ord == 0) return reduce(Combiner::Sum, convert(convert(x, boolean), x.dtype()), axes);
  if (ord == 1 || x.numel() == 0) return reduce(Combiner::Sum, abs(x), axes);
  return std::isinf(ord) ? dominant_magnitude(x, ord, axes) : scaled_norm(x, ord, axes);
}

}  // namespace

Tensor linalg::vector_norm(const Tensor& input, double ord, const Dims& dim, bool keepdim) {
  const OpScope op("linalg::vector_norm", input);
  require_inexact("input", input);
  if (std::isnan(ord)) fail<ValueError>("ord must be a number or an infinity, got nan");
  const Axes axes = reduced_axes(dim, input.ndim());
  if (ord < 0 || std::isinf(ord)) require_elements(input.shape(), axes);
  return keep_axes(norm_over(input, ord, axes), keepdim, input.shape(), axes);
}

}  // namespace lamina
