#include "src/cpu/products_convolution.hpp"

#include <algorithm>
#include <cstring>
#include <memory>

#include "src/core/buffer_pool.hpp"
#include "src/core/dense.hpp"
#include "src/core/dtypes.hpp"
#include "src/core/rounding.hpp"
#include "src/cpu/elementwise.hpp"
#include "src/cpu/parallel.hpp"
#include "src/cpu/shape.hpp"

namespace lamina::detail::host {
namespace {

// With few kernels a patch is hardly used again, and a shallow block keeps it in the first level of cache.
constexpr std::int64_t taps_per_kernel = 32;
constexpr std::int64_t shallow_block_bytes = 24 << 10;
// The product reads rows of this length where they lie, and would copy longer ones of a deep block.
constexpr std::int64_t unpacked_row_bytes = 512 - patch_slack_bytes;
// A sum over the pixels wants long rows, and takes them from the second level of cache.
constexpr std::int64_t summed_block_bytes = 96 << 10;
// The product's tiles have about this many rows.
constexpr std::int64_t taps_per_task = 6;
// Copying a patch takes about as long as multiplying it by this many kernels.
constexpr double kernels_per_copy = 16;
// Loads that are not aligned slow each term by this share.
constexpr double misalignment_share = 0.25;

// The size of the fewest equal parts, in whole units, that are at most about `limit`.
std::int64_t even_part(std::int64_t size, std::int64_t limit, std::int64_t unit) {
  return std::min(size, round_up(ceil_div(size, ceil_div(size, std::max(limit / unit * unit, unit))), unit));
}

}  // namespace

BlockedConvolution::BlockedConvolution(const Convolution& op, const TensorType& a, const TensorType& b)
    : op_(op),
      dtype_(a.dtype),
      multiply_(gemm_function(dtype_)),
      move_(for_best_isa([&]<Isa isa>() { return patch_functions_for<isa>(a.dtype); })),
      shapes_(op, a, b),
      strides_(patch_strides(op, row_major_strides(shapes_.images))),
      pixels_(shapes_.outputs[3] * shapes_.outputs[4]) {
  const Shape& kernels = shapes_.kernels;
  const std::int64_t taps = numel_of(sublist(kernels, 2));
  offsets_.reserve(taps);
  for (std::int64_t c = 0; c < kernels[2]; ++c)
    for (std::int64_t r = 0; r < kernels[3]; ++r)
      for (std::int64_t s = 0; s < kernels[4]; ++s)
        offsets_.push_back(c * strides_[2] + r * strides_[3] + s * strides_[4]);

  const bool sums_pixels = op.result == ConvolutionPart::Kernels;
  const std::int64_t bytes = element_bytes(dtype_);
  const std::int64_t slack = patch_slack_bytes / bytes;
  const std::int64_t images = shapes_.images[0];
  block_taps_ = even_part(taps, std::min(taps_per_kernel * kernels[1], gemm_block_depth_bytes / bytes), 1);
  // Without a copy, each row of pixels ends in a vector that is partly idle.
  const auto width = static_cast<double>(shapes_.outputs[4]);
  const double idle_share = static_cast<double>(round_up(shapes_.outputs[4], vector_bytes() / bytes)) / width - 1;
  is_direct_ = op.result == ConvolutionPart::Outputs && move_.multiply_in_place != nullptr && strides_[6] == 1 &&
               taps <= gemm_block_depth_bytes / bytes &&
               static_cast<double>(kernels[1]) * (idle_share + misalignment_share) <= kernels_per_copy;
  if (is_direct_) block_taps_ = taps;
  const std::int64_t columns =
      std::max((sums_pixels ? summed_block_bytes : shallow_block_bytes) / block_taps_, unpacked_row_bytes) / bytes;
  block_pixels_ = even_part(pixels_, columns, slack);
  block_images_ = is_direct_ ? 1 : std::clamp<std::int64_t>(columns / pixels_, 1, images);
  pitch_ = round_up(block_images_ * block_pixels_, slack) + slack;

  // A task takes some taps of the kernels, or some images with one channel or one block of the output pixels.
  if (sums_pixels) tasks_per_group_ = ceil_div(taps, taps_per_task);
  else tasks_per_group_ = op.result == ConvolutionPart::Images ? kernels[2] : ceil_div(pixels_, block_pixels_);
  tasks_ = (sums_pixels ? 1 : ceil_div(images, block_images_)) * kernels[0] * tasks_per_group_;
  const double patch_elements = static_cast<double>(images * kernels[0] * pixels_) * static_cast<double>(taps);
  const double cost = patch_elements * (0.25 + static_cast<double>(kernels[1]) / 16) / static_cast<double>(tasks_);
  cost_per_task_ = static_cast<std::int64_t>(std::clamp<double>(cost, 1, parallel_threshold));

  patch_bytes_ = block_taps_ * pitch_ * bytes;
  sum_bytes_ = sums_pixels ? round_up(block_taps_ * kernels[1] * bytes, 64) : 0;
  const std::int64_t side = std::max({kernels[1], block_taps_, block_pixels_});
  gemm_bytes_ = gemm_scratch_bytes(side, side, side, dtype_);
}

void BlockedConvolution::multiply_block(const Block& block, const Arrays& arrays, std::byte* scratch) const {
  const std::int64_t bytes = element_bytes(dtype_);
  const std::int64_t count = shapes_.kernels[1];
  const std::int64_t all_taps = std::ssize(offsets_);
  const std::int64_t output_step = shapes_.kernels[0] * count * pixels_;
  const auto parts = op_.by_part<const void*>(arrays.a, arrays.b, arrays.result);
  const auto at = [&](std::size_t part, std::int64_t offset) {
    return static_cast<std::byte*>(const_cast<void*>(parts[part])) + offset * bytes;
  };
  std::byte* images = at(0, block.images.first * strides_[0] + block.group * strides_[1]);
  const std::byte* kernels = at(1, block.group * count * all_taps + block.taps.first);
  std::byte* outputs = at(2, block.images.first * output_step + block.group * count * pixels_ + block.pixels.first);

  const std::int64_t taps = block.taps.size();
  const std::int64_t pixels = block.pixels.size();
  const std::int64_t batch = block.images.size();
  const PatchBlock patches{.offsets = offsets_.data() + block.taps.first,
                           .taps = taps,
                           .pitch = is_direct_ ? pixels_ : pitch_,
                           .first_pixel = block.pixels.first,
                           .pixels = pixels,
                           .images = batch,
                           .width = shapes_.outputs[4],
                           .image_step = strides_[0],
                           .row_step = strides_[5],
                           .column_step = strides_[6],
                           .kernel_reach = (shapes_.kernels[4] - 1) * strides_[4] + 1};
  if (is_direct_) return move_.multiply_in_place(patches, images, kernels, count, outputs);
  const MatrixStrides of_patches{pitch_, 1, pixels};
  const MatrixStrides of_outputs{pixels_, 1, output_step};
  std::byte* sums = scratch + patch_bytes_;
  std::byte* rest = sums + sum_bytes_;
  if (op_.result == ConvolutionPart::Images) {
    multiply_({taps, pixels, count, {1, all_taps}, of_outputs, of_patches, batch}, kernels, outputs, scratch, rest);
    return move_.add_to_images(patches, scratch, images);
  }
  move_.copy_from_images(patches, images, scratch);
  if (op_.result == ConvolutionPart::Outputs)
    multiply_({count, pixels, taps, {all_taps, 1}, of_patches, of_outputs, batch, block.taps.first > 0}, kernels,
              scratch, outputs, rest);
  else
    multiply_({taps, count, pixels, of_patches, {1, pixels_, output_step}, {count, 1}, batch, true}, scratch, outputs,
              sums, rest);
}

void BlockedConvolution::multiply_blocks(const Block& all, const Arrays& arrays, std::byte* scratch) const {
  const auto for_each_piece = [](Interval whole, std::int64_t size, const auto& visit) {
    for (std::int64_t first = whole.first; first < whole.last; first += size)
      visit(Interval{first, std::min(first + size, whole.last)});
  };
  for_each_piece(all.images, block_images_, [&](Interval images) {
    for_each_piece(all.pixels, is_direct_ ? pixels_ : block_pixels_, [&](Interval pixels) {
      for_each_piece(all.taps, block_taps_,
                     [&](Interval taps) { multiply_block({all.group, images, taps, pixels}, arrays, scratch); });
    });
  });
}

// The sums are kept as [taps, kernels], for which the product transposes the outputs and not the many more patches.
void BlockedConvolution::sum_kernels(const Block& all, const Arrays& arrays, std::byte* scratch) const {
  const std::int64_t count = shapes_.kernels[1];
  for (std::int64_t first = all.taps.first; first < all.taps.last; first += block_taps_) {
    const Interval taps{first, std::min(first + block_taps_, all.taps.last)};
    std::memset(scratch + patch_bytes_, 0, sum_bytes_);
    multiply_blocks({all.group, all.images, taps, all.pixels}, arrays, scratch);
    with_element_type(dtype_, [&]<class T>() {
      const T* sums = reinterpret_cast<const T*>(scratch + patch_bytes_);
      for (std::int64_t kernel = 0; kernel < count; ++kernel) {
        T* row = static_cast<T*>(arrays.result) + (all.group * count + kernel) * std::ssize(offsets_) + first;
        for (std::int64_t tap = 0; tap < taps.last - first; ++tap) row[tap] = sums[tap * count + kernel];
      }
    });
  }
}

void BlockedConvolution::run(std::int64_t first_task, std::int64_t last_task, const Arrays& arrays,
                             std::byte* scratch) const {
  const std::int64_t groups = shapes_.kernels[0];
  const std::int64_t bytes = element_bytes(dtype_);
  for (std::int64_t task = first_task; task < last_task;) {
    const std::int64_t turn = task / tasks_per_group_;
    const Interval own{task % tasks_per_group_, std::min(last_task - turn * tasks_per_group_, tasks_per_group_)};
    task += own.size();
    const auto scaled = [](Interval units, std::int64_t unit, std::int64_t limit) {
      return Interval{units.first * unit, std::min(units.last * unit, limit)};
    };
    Block all{turn % groups, {0, shapes_.images[0]}, {0, std::ssize(offsets_)}, {0, pixels_}};
    if (op_.result == ConvolutionPart::Kernels) {
      all.taps = scaled(own, taps_per_task, all.taps.last);
      sum_kernels(all, arrays, scratch);
      continue;
    }
    all.images = scaled({turn / groups, turn / groups + 1}, block_images_, all.images.last);
    if (op_.result == ConvolutionPart::Outputs) {
      all.pixels = scaled(own, block_pixels_, pixels_);
    } else {
      all.taps = scaled(own, shapes_.kernels[3] * shapes_.kernels[4], all.taps.last);
      for (std::int64_t image = all.images.first; image < all.images.last; ++image) {
        const std::int64_t start = image * strides_[0] + all.group * strides_[1] + own.first * strides_[2];
        std::memset(static_cast<std::byte*>(arrays.result) + start * bytes, 0, own.size() * strides_[2] * bytes);
      }
    }
    multiply_blocks(all, arrays, scratch);
  }
}

Tensor kernel(const Convolution& op, const Tensor& a, const Tensor& b) {
  const TensorType type = result_type(op, type_of(a), type_of(b));
  require_valid_shape(type.shape);
  if (ConvolutionShapes(op, type_of(a), type_of(b)).has_no_terms()) return Dense::splat(type.shape, type.dtype, 0);
  Tensor result = Dense::empty(type);
  const std::array operands{row_major(a), row_major(b)};
  const BlockedConvolution blocked(op, type_of(a), type_of(b));
  parallel_for(blocked.tasks(), blocked.cost_per_task(), [&](std::int64_t first, std::int64_t last) {
    const auto release = [&](std::byte* buffer) { free_buffer(buffer, blocked.scratch_bytes()); };
    const std::unique_ptr<std::byte, decltype(release)> scratch(
        static_cast<std::byte*>(allocate_buffer(blocked.scratch_bytes())), release);
    blocked.run(first, last, {dense(operands[0]).data, dense(operands[1]).data, dense(result).data}, scratch.get());
  });
  return result;
}

}  // namespace lamina::detail::host
