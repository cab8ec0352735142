#include "lamina/ops/elementwise.hpp"
#include "lamina/ops/nn.hpp"
#include "lamina/ops/shape.hpp"
#include "src/core/dtypes.hpp"
#include "src/ops/nn_windows.hpp"

namespace lamina::nn {

using namespace detail;

namespace {

void check_convolution(const Tensor& input, const Tensor& weight, const std::optional<Tensor>& bias,
                       std::int64_t groups, std::int64_t spatial_rank) {
  const std::string_view sizes = spatial_rank == 1 ? "length" : "height, width";
  if (input.ndim() != spatial_rank + 1 && input.ndim() != spatial_rank + 2)
    fail<ShapeError>("input must be [batch, channels, {0}] or [channels, {0}], got {1}", sizes, input.shape());
  if (weight.ndim() != spatial_rank + 2 || contains(sublist(weight.shape(), 2), 0))
    fail<ShapeError>("weight must be [out channels, channels / groups, {}] with a kernel that is not empty, got {}",
                     sizes, weight.shape());
  if (groups < 1) fail<ValueError>("groups must be positive, got {}", groups);
  const std::int64_t channels = input.size(-spatial_rank - 1);
  if (channels % groups != 0 || channels / groups != weight.size(1) || weight.size(0) % groups != 0)
    fail<ShapeError>(
        "weight must be [a multiple of groups, channels / groups, {}], got {} for {} channels and {} groups", sizes,
        weight.shape(), channels, groups);
  if (bias && bias->shape() != Shape{weight.size(0)})
    fail<ShapeError>("bias must have shape [{}], one for each out channel, got {}", weight.size(0), bias->shape());
  if (input.dtype() == boolean) fail<DTypeError>("input cannot be bool; convert it with to(dtype)");
  require_same_dtype("input", input, "weight", weight);
  if (bias) require_same_dtype("input", input, "bias", *bias);
}

Tensor convolve(const Tensor& input, const Tensor& weight, const std::optional<Tensor>& bias, const IntList& stride,
                const IntList& padding, const IntList& dilation, std::int64_t groups) {
  const Windows2d windows =
      checked_windows(input.shape(), sublist(weight.shape(), 2), stride, padding, dilation, false);
  const Shape batch = sublist(input.shape(), 0, input.ndim() - 3);
  const Shape shape = joined(batch, Shape{weight.size(0), windows[0].count, windows[1].count});
  require_valid_shape(shape);

  const auto add_bias = [&](const Tensor& x) { return bias ? x + reshape_to(*bias, {weight.size(0), 1, 1}) : x; };
  if (weight.numel() == 0) return add_bias(filled(with_shape(type_of(input), shape), 0));

  const auto& [rows, columns] = windows;
  const Tensor images = reshape_to(input, {numel_of(batch), groups, weight.size(1), input.size(-2), input.size(-1)});
  const Tensor kernels = reshape_to(weight, joined(Shape{groups, weight.size(0) / groups}, sublist(weight.shape(), 1)));
  const Convolution convolution{ConvolutionPart::Outputs,
                                {rows.count, columns.count},
                                {rows.tap(0).step, columns.tap(0).step},
                                {rows.window().step, columns.window().step}};
  return add_bias(reshape_to(bind(convolution, pad_for_windows(images, windows, 0), kernels), shape));
}

}  // namespace

Tensor conv1d(const Tensor& input, const Tensor& weight, const std::optional<Tensor>& bias, std::int64_t stride,
              std::int64_t padding, std::int64_t dilation, std::int64_t groups) {
  const OpScope op("nn::conv1d", input, weight, bias);
  check_convolution(input, weight, bias, groups, 1);
  const Tensor result = convolve(insert_axis(input, input.ndim() - 1), insert_axis(weight, 2), bias, {1, stride},
                                 {0, padding}, {1, dilation}, groups);
  return merge_axes(result, -2, -1);
}

Tensor conv2d(const Tensor& input, const Tensor& weight, const std::optional<Tensor>& bias, const IntList& stride,
              const IntList& padding, const IntList& dilation, std::int64_t groups) {
  const OpScope op("nn::conv2d", input, weight, bias);
  check_convolution(input, weight, bias, groups, 2);
  return convolve(input, weight, bias, stride, padding, dilation, groups);
}

}  // namespace lamina::nn
