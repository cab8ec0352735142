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
  std::int64_t kernel_width;  // So many taps in a row reach nearly the same elements.
};

struct PatchFunctions {
  void (*copy_from_images)(const PatchBlock& block, const void* images, void* matrix);
  void (*add_to_images)(const PatchBlock& block, const void* matrix, void* images);
};

// For any dtype but bool.
template <Isa isa>
PatchFunctions patch_functions_for(DType dtype);

}  // namespace lamina::detail::host
