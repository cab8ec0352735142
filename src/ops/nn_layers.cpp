#include <cmath>

#include "lamina/ops/elementwise.hpp"
#include "lamina/ops/nn.hpp"
#include "lamina/ops/products.hpp"
#include "src/ops/blocks.hpp"
#include "src/ops/reduction.hpp"
#include "src/ops/validation.hpp"

namespace lamina::nn {

using namespace detail;

namespace {

void require_affine(std::string_view parameter, const std::optional<Tensor>& x, const Tensor& input,
                    const Shape& normalized_shape) {
  if (!x) return;
  require_same_dtype("input", input, parameter, *x);
  if (x->shape() != normalized_shape)
    fail<ShapeError>("{} must have normalized_shape {}, got {}", parameter, normalized_shape, x->shape());
}

}  // namespace

Tensor linear(const Tensor& input, const Tensor& weight, const std::optional<Tensor>& bias) {
  const OpScope op("nn::linear", input, weight, bias);
  require_same_dtype("input", input, "weight", weight);
  if (bias) require_same_dtype("input", input, "bias", *bias);
  if (input.ndim() == 0 || weight.ndim() == 0 || weight.ndim() > 2 || input.shape().back() != weight.shape().back())
    fail<ShapeError>("input must be [..., in] and weight [out, in] or [in], got {} and {}", input.shape(),
                     weight.shape());
  const Tensor product = matmul(input, weight.ndim() == 2 ? matrix_transpose(weight) : weight);
  return bias ? product + checked_expand("bias", *bias, product.shape()) : product;
}

Tensor layer_norm(const Tensor& input, const Shape& normalized_shape, const std::optional<Tensor>& weight,
                  const std::optional<Tensor>& bias, double eps) {
  const OpScope op("nn::layer_norm", input, weight, bias);
  require_floating("input", input);
  const std::int64_t first = input.ndim() - rank_of(normalized_shape);
  if (normalized_shape.empty() || first < 0 || sublist(input.shape(), first) != normalized_shape)
    fail<ShapeError>("normalized_shape must be one or more last sizes of the input's shape {}, got {}", input.shape(),
                     normalized_shape);
  require_affine("weight", weight, input, normalized_shape);
  require_affine("bias", bias, input, normalized_shape);

  const Axes axes = axis_range(first, input.ndim());
  const auto normalised = [&](const Tensor& x) {
    const Tensor centred = minus_mean(x, axes);
    // The result does not depend on the unit, which keeps the squares in range.
    const Tensor unit = maximum(reduce(Combiner::Norm, as_constant(centred), axes), std::sqrt(std::abs(eps)));
    const Tensor scale = 1 / maximum(unit, 4 / traits_of(x.dtype()).max);
    const Tensor scaled = centred * unreduce(scale, x.shape(), axes);
    return scaled * unreduce(rsqrt(mean_over(square(scaled), axes) + eps * scale * scale), x.shape(), axes);
  };
  Tensor out = normalise(host::Normalisation::Standardise, axes, normalised, input, eps);
  if (weight) out = out * *weight;
  return bias ? out + *bias : out;
}

}  // namespace lamina::nn
