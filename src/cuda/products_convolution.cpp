// A convolution as matrix products with copies of its patches (im2col), for as many taps at a time as are worth it.
#include <algorithm>

#include "src/cuda/elementwise.hpp"
#include "src/cuda/shape.hpp"

namespace lamina::detail::gpu {
namespace {

// The patches of one product have at most this many elements, unless one tap has more.
constexpr std::int64_t max_patch_elements = 1 << 24;

// For the taps that `patches` [n, g, c, r, s, y, x] and `kernels` [g, o, c, r, s] show. Writes to the part of them that
// is the result, or adds to the outputs [n, g, o, y, x].
void convolve_taps(ConvolutionPart result, const Tensor& patches, const Tensor& kernels, const Tensor& outputs) {
  const Shape& shape = patches.shape();
  const std::int64_t images = shape[0];
  const std::int64_t groups = shape[1];
  const std::int64_t count = kernels.shape()[1];
  const std::int64_t taps = shape[2] * shape[3] * shape[4];
  const std::int64_t pixels = shape[5] * shape[6];
  if (result == ConvolutionPart::Kernels) {
    const Tensor left = reshaped(view_of(Permute{{1, 2, 0, 3, 4}}, outputs), {groups, count, images * pixels});
    const Tensor right = reshaped(view_of(Permute{{1, 2, 3, 4, 0, 5, 6}}, patches), {groups, taps, images * pixels});
    return copy_into(kernels, reshaped(kernel(MatMul{}, left, transposed(right)), kernels.shape()));
  }
  const Tensor matrices = view_of(Broadcast{{images, groups, count, taps}}, reshaped(kernels, {groups, count, taps}));
  if (result == ConvolutionPart::Outputs) {
    const Tensor sums = kernel(MatMul{}, matrices, reshaped(patches, {images, groups, taps, pixels}));
    return add_into(outputs, reshaped(sums, outputs.shape()));
  }
  const Tensor terms =
      reshaped(kernel(MatMul{}, transposed(matrices), reshaped(outputs, {images, groups, count, pixels})), shape);
  // Those of one tap do not overlap.
  for (std::int64_t r = 0; r < shape[3]; ++r)
    for (std::int64_t s = 0; s < shape[4]; ++s)
      add_into(slice_at(slice_at(patches, 3, r), 3, s), slice_at(slice_at(terms, 3, r), 3, s));
}

}  // namespace

Tensor kernel(const Convolution& op, const Tensor& a, const Tensor& b) {
  const ConvolutionShapes shapes(op, type_of(a), type_of(b));
  Tensor result = filled_memory(result_type(op, type_of(a), type_of(b)), 0);
  if (shapes.has_no_terms()) return result;
  const auto [images, kernels, outputs] = op.by_part(row_major(a), row_major(b), result);
  const Strides strides = patch_strides(op, dense(images).strides);
  Shape shape = shapes.patches();
  const std::int64_t height = shape[3];
  const std::int64_t width = shape[4];
  const std::int64_t taps = std::max<std::int64_t>(max_patch_elements / numel_of(with_ones_at(shape, {3, 4})), 1);
  const std::int64_t rows = std::max<std::int64_t>(taps / width, 1);
  for (std::int64_t r = 0; r < height; r += rows) {
    for (std::int64_t s = 0; s < width; s += taps) {
      shape[3] = std::min(rows, height - r);
      shape[4] = std::min(taps, width - s);
      convolve_taps(op.result, Dense::view(images, shape, strides, r * strides[3] + s * strides[4]),
                    slice_of(slice_of(kernels, 3, r, shape[3]), 4, s, shape[4]), outputs);
    }
  }
  return result;
}

}  // namespace lamina::detail::gpu
