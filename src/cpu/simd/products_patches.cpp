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

// Adds the runs of some taps, which lie less than a vector apart, to the pixels from the first tap's on. They are
// summed in registers, since a load that overlaps a recent store in part would wait for it.
template <class T>
void add_shifted(const T* from, int64_t pitch, const int64_t* offsets, int64_t taps, int64_t length, T* to) {
  decltype(Vector<T>{} < Vector<T>{}) lane{};
  for (int i = 0; i < lanes<T>; ++i) lane[i] = i;
  const int64_t reach = length + offsets[taps - 1] - offsets[0];
  for (int64_t j = 0; j < reach; j += lanes<T>) {
    Vector<T> sum{};
    for (int64_t tap = 0; tap < taps; ++tap) {
      const int64_t first = j - (offsets[tap] - offsets[0]);
      if (first >= length) continue;
      const auto skipped = static_cast<int>(-at_most(first, 0));
      const auto left = static_cast<int>(at_most(length - first, lanes<T>));
      const Vector<T> terms = load(from + tap * pitch + first);
      sum += ((lane >= skipped) & (lane < left)) ? terms : 0;
    }
    const int64_t count = at_most(reach - j, lanes<T>);
    store_first(to + j, load_first(to + j, count) + sum, count);
  }
}

template <class T>
void add_to_images(const PatchBlock& its_block, const void* matrix, void* images) {
  const PatchBlock block = its_block;
  for_each_run(block, [&](int64_t place, int64_t column, int64_t length) {
    for (int64_t tap = 0, taps = 1; tap < block.taps; tap += std::exchange(taps, 1)) {
      const T* from = static_cast<const T*>(matrix) + tap * block.pitch + column;
      T* to = static_cast<T*>(images) + place + block.offsets[tap];
      if constexpr (std::floating_point<T>) {
        if (block.column_step == 1) {
          const int64_t* offsets = block.offsets + tap;
          while (tap + taps < block.taps && offsets[taps] - offsets[0] < at_most(lanes<T>, block.kernel_reach)) ++taps;
          add_shifted(from, block.pitch, offsets, taps, length, to);
          continue;
        }
      }
      for (int64_t j = 0; j < length; ++j) to[j * block.column_step] += from[j];
    }
  });
}

// Up to a vector of neighbouring pixels. One of no length pads a tile.
struct PixelRun {
  int64_t place, column, length;
};

template <class T, int kernel_count, int run_count>
void multiply_runs(const PatchBlock& block, const PixelRun* runs, const T* image, const T* kernels, T* outputs) {
  Vector<T> sums[run_count][kernel_count] = {};
  for (int64_t tap = 0; tap < block.taps; ++tap) {
    Vector<T> pixels[run_count];
#pragma GCC unroll 8
    for (int r = 0; r < run_count; ++r)
      pixels[r] = load_first(image + runs[r].place + block.offsets[tap], runs[r].length);
#pragma GCC unroll 8
    for (int k = 0; k < kernel_count; ++k) {
#pragma GCC unroll 8
      for (int r = 0; r < run_count; ++r) sums[r][k] += pixels[r] * kernels[k * block.taps + tap];
    }
  }
#pragma GCC unroll 8
  for (int r = 0; r < run_count; ++r) {
#pragma GCC unroll 8
    for (int k = 0; k < kernel_count; ++k)
      store_first(outputs + k * block.pitch + runs[r].column, sums[r][k], runs[r].length);
  }
}

// Takes the kernels so many at a time, and the rest fewer at a time.
template <class T, int kernel_count, int... fewer>
void multiply_in_place(const PatchBlock& its_block, const void* image, const void* kernels, int64_t count,
                       void* outputs) {
  constexpr int run_count = at_most((vector_registers - 2) / (kernel_count + 1), 5);
  const PatchBlock block = its_block;
  const auto* weights = static_cast<const T*>(kernels);
  auto* sums = static_cast<T*>(outputs);
  const int64_t taken = count / kernel_count * kernel_count;
  PixelRun runs[run_count];
  int waiting = 0;
  const auto add = [&](const PixelRun& run) {
    runs[waiting] = run;
    if (++waiting < run_count) return;
    for (int64_t k = waiting = 0; k < taken; k += kernel_count)
      multiply_runs<T, kernel_count, run_count>(block, runs, static_cast<const T*>(image), weights + k * block.taps,
                                                sums + k * block.pitch);
  };
  if (taken > 0) {
    for_each_run(block, [&](int64_t place, int64_t column, int64_t length) {
      for (int64_t j = 0; j < length; j += lanes<T>) add({place + j, column + j, at_most(length - j, lanes<T>)});
    });
  }
  for (int missing = (run_count - waiting) % run_count; missing > 0; --missing) add({0, 0, 0});
  if constexpr (sizeof...(fewer) > 0)
    multiply_in_place<T, fewer...>(block, image, weights + taken * block.taps, count - taken,
                                   sums + taken * block.pitch);
}

}  // namespace

template <>
PatchFunctions patch_functions_for<Isa::LAMINA_ISA>(DType dtype) {
  return with_element_type(dtype, []<class T>() -> PatchFunctions {
    if constexpr (std::same_as<T, bool>) return {};
    else if constexpr (std::floating_point<T>)
      return {copy_from_images<T>, add_to_images<T>, multiply_in_place<T, 6, 4, 2, 1>};
    else return {copy_from_images<std::make_unsigned_t<T>>, add_to_images<std::make_unsigned_t<T>>};
  });
}

}  // namespace lamina::detail::host
