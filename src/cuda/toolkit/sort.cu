#include <cub/device/device_radix_sort.cuh>

#include "src/cuda/toolkit/toolkit.hpp"

namespace lamina::detail::gpu {

cudaError_t radix_sort_pairs(void* scratch, std::size_t& scratch_bytes, const std::uint64_t* keys,
                             std::uint64_t* sorted_keys, const std::int64_t* values, std::int64_t* sorted_values,
                             std::int64_t count, int bits, cudaStream_t stream) {
  return cub::DeviceRadixSort::SortPairs(scratch, scratch_bytes, keys, sorted_keys, values, sorted_values, count, 0,
                                         bits, stream);
}

}  // namespace lamina::detail::gpu
