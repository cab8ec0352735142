#pragma once

#include <array>

#include "src/primitives/signature.hpp"

namespace lamina::detail {

// [B..., m, k] times [B..., k, n], for any dtype but bool.
struct MatMul {};

inline TensorType result_type(const MatMul&, const TensorType& a, const TensorType& b) {
  return {replaced(a.shape, rank_of(a.shape) - 1, b.shape.back()), a.dtype, a.device};
}

// The three tensors of a grouped cross-correlation with no padding, which meet in the trilinear form
//   sum of images[n, g, c, y stride + r dilation, x stride + s dilation] kernels[g, o, c, r, s] outputs[n, g, o, y, x].
enum class ConvolutionPart : std::uint8_t { Images, Kernels, Outputs };

// The derivative of that form by one part, from the other two in their order. That by the outputs is the
// cross-correlation itself, and the other two are its transposes. For any dtype but bool.
struct Convolution {
  ConvolutionPart result;
  Shape size;                // The last two dims of the result.
  IntList stride, dilation;  // Along those dims.

  ConvolutionPart operand(std::size_t i) const {
    return static_cast<ConvolutionPart>(i < static_cast<std::size_t>(result) ? i : i + 1);
  }
  // What goes with the operands and with the result, in the order of the parts.
  template <class T>
  std::array<T, 3> by_part(const T& of_a, const T& of_b, const T& of_result) const {
    if (result == ConvolutionPart::Images) return {of_result, of_a, of_b};
    if (result == ConvolutionPart::Kernels) return {of_a, of_result, of_b};
    return {of_a, of_b, of_result};
  }
};

std::string_view name_of(ConvolutionPart part);
// The axis of g in a part.
inline std::int64_t group_axis(ConvolutionPart part) { return part == ConvolutionPart::Kernels ? 0 : 1; }
// The axis of a part that just one other has too: that of n, o or c.
std::int64_t axis_shared_with(ConvolutionPart part, ConvolutionPart other);

TensorType result_type(const Convolution& op, const TensorType& a, const TensorType& b);

// The shape of each part.
struct ConvolutionShapes {
  ConvolutionShapes(const Convolution& op, const TensorType& a, const TensorType& b);

  // The view [n, g, c, r, s, y, x] of the images, in which each output's patch is a column.
  Shape patches() const { return joined(sublist(images, 0, 3), sublist(kernels, 3), sublist(outputs, 3)); }
  bool has_no_terms() const { return numel_of(kernels) == 0 || numel_of(outputs) == 0; }
  // If not, some pixels of the images may lie between the windows or past them.
  bool reads_every_pixel(const Convolution& op) const;

  Shape images, kernels, outputs;
};

// Those of ConvolutionShapes::patches, given those of the images.
Strides patch_strides(const Convolution& op, const Strides& images);

// X(primitive, name, operands, results, effect, linearity)
#define LAMINA_PRODUCTS_PRIMITIVES(X)          \
  X(MatMul, "matmul", 2, 1, None, Multilinear) \
  X(Convolution, "convolution", 2, 1, None, Multilinear)

}  // namespace lamina::detail
