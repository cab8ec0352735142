#pragma once

#include <cstdint>

#include "lamina/dtype.hpp"
#include "src/cpu/simd/isa.hpp"

// Moving elements between images and a matrix of their patches: im2col, and its transpose col2im.
namespace lamina::detail::host {

// Each row of the matrix has this much room after its last column.
inline constexpr std::int64_t patch_slack_bytes = 64;

// A matrix with a row for each of some taps, and a column for each of the same pixels of some images. Pixel p of image
// i is at i image_step + (p / width) row_step + (p % width) column_step, and each tap is at an offset from there.
struct PatchBlock {
  const std::int64_t* offsets;
  std::int64_t taps, pitch;  // The rows of the matrix, and the elements from one to the next.
  std::int64_t first_pixel, pixels, images;
  std::int64_t width, image_step, row_step, column_step;
  std::int64_t kernel_reach;  // The taps in one row of a kernel span so many elements.
};

struct PatchFunctions {
  void (*copy_from_images)(const PatchBlock& block, const void* images, void* matrix);
  void (*add_to_images)(const PatchBlock& block, const void* matrix, void* images);
  // Direct convolution: the product of [count, taps] kernels with the patches, which it reads where they lie. The block
  // has one image, adjacent columns and the pitch of the outputs. Null for integers.
  void (*multiply_in_place)(const PatchBlock& block, const void* image, const void* kernels, std::int64_t count,
                            void* outputs) = nullptr;
};

// For any dtype but bool.
template <Isa isa>
PatchFunctions patch_functions_for(DType dtype);

}  // namespace lamina::detail::host
