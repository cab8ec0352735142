#include "src/primitives/products.hpp"

namespace lamina::detail {

std::string_view name_of(ConvolutionPart part) {
  constexpr std::array names{"images", "kernels", "outputs"};
  return names[static_cast<std::size_t>(part)];
}

std::int64_t axis_shared_with(ConvolutionPart part, ConvolutionPart other) {
  if (part == ConvolutionPart::Kernels) return other == ConvolutionPart::Outputs ? 1 : 2;
  return other == ConvolutionPart::Kernels ? 2 : 0;
}

TensorType result_type(const Convolution& op, const TensorType& a, const TensorType& b) {
  Shape shape = joined(Shape{0, 0, 0}, op.size);
  shape[group_axis(op.result)] = a.shape[group_axis(op.operand(0))];
  shape[axis_shared_with(op.result, op.operand(0))] = a.shape[axis_shared_with(op.operand(0), op.result)];
  shape[axis_shared_with(op.result, op.operand(1))] = b.shape[axis_shared_with(op.operand(1), op.result)];
  return {shape, a.dtype, a.device};
}

ConvolutionShapes::ConvolutionShapes(const Convolution& op, const TensorType& a, const TensorType& b) {
  std::tie(images, kernels, outputs) = std::tuple_cat(op.by_part(a.shape, b.shape, result_type(op, a, b).shape));
}

bool ConvolutionShapes::reads_every_pixel(const Convolution& op) const {
  const auto is_covered = [&](std::size_t dim) {
    const std::int64_t stride = op.stride[dim - 3];
    const std::int64_t dilation = op.dilation[dim - 3];
    const bool is_gapless = (dilation == 1 && stride <= kernels[dim]) || (stride == 1 && dilation <= outputs[dim]);
    return is_gapless && (outputs[dim] - 1) * stride + (kernels[dim] - 1) * dilation + 1 == images[dim];
  };
  return is_covered(3) && is_covered(4);
}

Strides patch_strides(const Convolution& op, const Strides& images) {
  return joined(sublist(images, 0, 3), Strides{op.dilation[0] * images[3], op.dilation[1] * images[4],
                                               op.stride[0] * images[3], op.stride[1] * images[4]});
}

}  // namespace lamina::detail
