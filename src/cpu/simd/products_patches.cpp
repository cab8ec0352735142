#include "src/cpu/simd/products_patches.hpp"

#include "src/core/dtypes.hpp"
#include "src/cpu/simd/products_method.hpp"

namespace lamina::detail::host {
namespace {

// Calls visit(place in the images, column of the matrix, length) for each run of pixels in one row of an image.
template <class Visit>
[[gnu::always_inline]] inline void for_each_run(const PatchBlock& block, const Visit& visit) {
  for (int64_t image = 0; image < block.images; ++image) {
    int64_t row = image * block.image_step + block.first_pixel / block.width * block.row_step;
    int64_t x = block.first_pixel % block.width;
    for (int64_t done = 0; done < block.pixels; row += block.row_step, x = 0) {
      const int64_t length = at_most(block.width - x, block.pixels - done);
      visit(row + x * block.column_step, image * block.pixels + done, length);
      done += length;
    }
  }
}

// A run's last vector is stored whole. The next run, or the slack, takes the excess.
template <class T>
void copy_from_images(const PatchBlock& its_block, const void* images, void* matrix) {
  const PatchBlock block = its_block;  // A local copy, which the stores cannot alias.
  for_each_run(block, [&](int64_t place, int64_t column, int64_t length) {
    const auto for_each_tap = [&](const auto& copy) {
      T* to = static_cast<T*>(matrix) + column;
      for (int64_t tap = 0; tap < block.taps; ++tap, to += block.pitch)
        copy(static_cast<const T*>(images) + place + block.offsets[tap], to);
    };
    if constexpr (std::floating_point<T>) {
      if (block.column_step == 1) {
        int64_t j = 0;
        for (; j + 2 * lanes<T> <= length; j += 2 * lanes<T>) {
          for_each_tap([&](const T* from, T* to) {
            store(to + j, load(from + j));
            store(to + j + lanes<T>, load(from + j + lanes<T>));
          });
        }
        if (const int64_t left = length - j; left > lanes<T>) {
          for_each_tap([&](const T* from, T* to) {
            store(to + j, load(from + j));
            store(to + length - lanes<T>, load(from + length - lanes<T>));
          });
        } else if (left > 0) {
          for_each_tap([&](const T* from, T* to) { store(to + j, load_first(from + j, left)); });
        }
        return;
      }
    }
    for_each_tap([&](const T* from, T* to) {
      if (block.column_step == 2)
        for (int64_t j = 0; j < length; ++j) to[j] = from[2 * j];
      else
        for (int64_t j = 0; j < length; ++j) to[j] = from[j * block.column_step];
    });
  });
}

// A load that overlaps a recent store in part would wait for it, so neighbouring taps do not follow each other.
template <class T>
void add_to_images(const PatchBlock& its_block, const void* matrix, void* images) {
  const PatchBlock block = its_block;
  const int64_t step = block.kernel_width < block.taps ? block.kernel_width : 1;
  for (int64_t first = 0; first < step; ++first) {
    for_each_run(block, [&](int64_t place, int64_t column, int64_t length) {
      const auto for_each_tap = [&](const auto& add) {
        for (int64_t tap = first; tap < block.taps; tap += step)
          add(static_cast<const T*>(matrix) + tap * block.pitch + column,
              static_cast<T*>(images) + place + block.offsets[tap]);
      };
      if constexpr (std::floating_point<T>) {
        if (block.column_step == 1) {
          const int64_t whole = length / lanes<T> * lanes<T>;
          return for_each_tap([&](const T* from, T* to) {
#pragma GCC unroll 1
            for (int64_t j = 0; j < whole; j += lanes<T>) store(to + j, load(to + j) + load(from + j));
            if (const int64_t left = length - whole; left > 0)
              store_first(to + whole, load_first(to + whole, left) + load_first(from + whole, left), left);
          });
        }
      }
      for_each_tap([&](const T* from, T* to) {
        for (int64_t j = 0; j < length; ++j) to[j * block.column_step] += from[j];
      });
    });
  }
}

}  // namespace

template <>
PatchFunctions patch_functions_for<Isa::LAMINA_ISA>(DType dtype) {
  return with_element_type(dtype, []<class T>() -> PatchFunctions {
    if constexpr (std::same_as<T, bool>) return {};
    else if constexpr (std::floating_point<T>) return {copy_from_images<T>, add_to_images<T>};
    else return {copy_from_images<std::make_unsigned_t<T>>, add_to_images<std::make_unsigned_t<T>>};
  });
}

}  // namespace lamina::detail::host
