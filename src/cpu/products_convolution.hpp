#pragma once

#include <vector>

#include "src/cpu/simd/products.hpp"
#include "src/cpu/simd/products_patches.hpp"
#include "src/primitives/products.hpp"

namespace lamina::detail::host {

// A Convolution that has terms, as matrix products with blocks of its patches that stay in cache (blocked im2col). It
// is cut into tasks that write apart, for threads to share.
class BlockedConvolution {
 public:
  // Both operands and the result, all row-major.
  struct Arrays {
    const void *a, *b;
    void* result;
  };

  BlockedConvolution(const Convolution& op, const TensorType& a, const TensorType& b);

  std::int64_t tasks() const { return tasks_; }
  std::int64_t cost_per_task() const { return cost_per_task_; }  // In the units of parallel_for.
  std::size_t scratch_bytes() const { return patch_bytes_ + sum_bytes_ + gemm_bytes_; }

  // Stays on its thread and allocates nothing. The scratch memory is aligned to 64 bytes.
  void run(std::int64_t first_task, std::int64_t last_task, const Arrays& arrays, std::byte* scratch) const;

 private:
  // From `first`, up to `last`.
  struct Interval {
    std::int64_t first, last;

    std::int64_t size() const { return last - first; }
  };
  // One group of some images, with some of the taps of all its channels and some of its output pixels.
  struct Block {
    std::int64_t group;
    Interval images, taps, pixels;
  };

  void multiply_block(const Block& block, const Arrays& arrays, std::byte* scratch) const;
  void multiply_blocks(const Block& all, const Arrays& arrays, std::byte* scratch) const;
  void sum_kernels(const Block& all, const Arrays& arrays, std::byte* scratch) const;

  Convolution op_;
  DType dtype_;
  GemmFunction multiply_;
  PatchFunctions move_;
  bool is_direct_ = false;  // The patches are not copied.
  ConvolutionShapes shapes_;
  Strides strides_;                    // Of the patches.
  std::vector<std::int64_t> offsets_;  // Of each tap of a group.
  std::int64_t pixels_;
  std::int64_t block_images_, block_taps_, block_pixels_, pitch_;
  std::int64_t tasks_per_group_, tasks_, cost_per_task_;
  std::size_t patch_bytes_, sum_bytes_, gemm_bytes_;
};

}  // namespace lamina::detail::host
