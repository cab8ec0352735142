#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>
#include <string>

// The parts of the driver that need a compiler: NVRTC for generated kernels, and nvcc for CUB.
namespace lamina::detail::gpu {

struct Compilation {
  std::string image;  // A cubin or PTX; empty on failure.
  std::string log;    // The errors, or the registers and spills of each kernel of a cubin.
};

// An architecture is 90 for sm_90. Neither function needs a GPU.
std::string describe_compiler(int architecture);
Compilation compile_for(int architecture, const std::string& source);

// cub::DeviceRadixSort::SortPairs. With no scratch memory it only says how much it needs.
cudaError_t radix_sort_pairs(void* scratch, std::size_t& scratch_bytes, const std::uint64_t* keys,
                             std::uint64_t* sorted_keys, const std::int64_t* values, std::int64_t* sorted_values,
                             std::int64_t count, int bits, cudaStream_t stream);

}  // namespace lamina::detail::gpu
