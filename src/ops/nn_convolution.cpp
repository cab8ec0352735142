#include "lamina/ops/elementwise.hpp"
#include "lamina/ops/nn.hpp"
#include "lamina/ops/shape.hpp"
#include "src/core/dtypes.hpp"
#include "src/ops/nn_windows.hpp"

namespace lamina::nn {

using namespace detail;

namespace {

// A large batch goes in parts of about this size, whose patches stay in cache. The limit keeps recorded programs short.
constexpr std::int64_t part_bytes = 256 << 10;
constexpr std::int64_t max_parts = 16;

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

// Weights [groups, out, K...] times patches [batch, groups, K..., height, width], as [batch, groups, out, pixels].
Tensor weigh_patches(const Tensor& weights, const Tensor& patches) {
  const Tensor matrices = merge_axes(weights, 2, -1);
  return bind(MatMul{}, expand_to(matrices, inserted(matrices.shape(), 0, patches.size(0))),
              merge_axes(merge_axes(patches, -2, -1), 2, -2));
}

// Padded images [batch, groups, in, height, width] with kernels [groups, out, rows, columns, in].
Tensor correlate(const Tensor& images, const Tensor& kernels, const Windows2d& windows) {
  const auto& [rows, columns] = windows;
  const Tensor strips = unfold(images, 4, columns, 2);  // [batch, groups, columns, in, padded height, out width]

  // With a vertical stride of 1, what one row of the kernel sees is a view of the strips. A product for each row then
  // copies nothing more but adds up several results, which pays unless the results are the larger.
  const bool by_rows = rows.stride == 1 && rows.taps <= 8 && columns.taps * images.size(2) >= kernels.size(1);
  if (!by_rows) return weigh_patches(kernels, unfold(strips, 4, rows, 2));
  Tensor total;
  for (std::int64_t row = 0; row < rows.taps; ++row) {
    const Tensor part = weigh_patches(take_at(kernels, 2, row), slice_axis(strips, 4, rows.tap(row)));
    total = row == 0 ? part : total + part;
  }
  return total;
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

  const Tensor images = reshape_to(input, {numel_of(batch), groups, weight.size(1), input.size(-2), input.size(-1)});
  const Tensor grouped = reshape_to(weight, joined(Shape{groups, weight.size(0) / groups}, sublist(weight.shape(), 1)));
  const Tensor kernels = move_axis(grouped, 2, -1);
  const std::int64_t bytes = input.numel() * element_bytes(input.dtype());
  TensorList parts;
  for (const Tensor& part : chunk(images, std::clamp<std::int64_t>(bytes / part_bytes, 1, max_parts))) {
    const Tensor sums = correlate(pad_for_windows(part, windows, 0), kernels, windows);
    parts.push_back(add_bias(reshape_to(sums, {part.size(0), weight.size(0), windows[0].count, windows[1].count})));
  }
  return reshape_to(concat(parts, 0), shape);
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
