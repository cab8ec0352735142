// Measures the traffic of emulated launches, for lamina-gpu-report. The linker routes the driver's calls through here,
// and the kernels are built to call a function at each load and store.
//
// A kernel counts each 32-byte sector of device memory once if it reads it, and once if it writes it: what a perfect
// cache would move that is empty at each launch. A product counts its matrices.
#include <cublas_v2.h>

#include <array>
#include <cstdint>
#include <map>
#include <set>
#include <utility>

#include "tests/cuda/stand_in/stand_in.hpp"

namespace {

constexpr std::size_t sector_bytes = 32;

// For each sector, the last launch that read it and the last that wrote it.
using Sectors = std::vector<std::array<std::uint32_t, 2>>;

struct Meter {
  void touch(std::uintptr_t address, std::size_t size, bool writes) {
    const auto found = allocations.lower_bound(address);
    if (found == allocations.end()) return;
    const std::size_t offset = address - found->first;
    if (offset >= found->second.first) return;
    for (std::size_t i = offset / sector_bytes; i <= (offset + size - 1) / sector_bytes; ++i)
      if (std::exchange(found->second.second[i][writes ? 1 : 0], launch) != launch) bytes += sector_bytes;
  }

  std::map<std::uintptr_t, std::pair<std::size_t, Sectors>, std::greater<>> allocations;  // With their sizes.
  std::map<const void*, std::string> names;
  std::set<std::string> launched;
  std::uint32_t launch = 0;
  long bytes = 0, products = 0;
};
Meter& meter = *new Meter();

template <class T>
void count_product(std::int64_t m, std::int64_t n, std::int64_t k, T beta, std::int64_t count) {
  ++meter.products;
  meter.bytes += count * (m * k + k * n + (beta != 0 ? 2 : 1) * m * n) * long{sizeof(T)};
}

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier, bugprone-macro-parentheses, readability-identifier-naming)
#pragma GCC visibility push(default)
extern "C" {

long meter_bytes() { return meter.bytes; }
long meter_products() { return meter.products; }
std::set<std::string>* meter_launched() { return &meter.launched; }

#define ACCESSES(size)                                                                            \
  void __asan_load##size##_noabort(std::uintptr_t address) { meter.touch(address, size, false); } \
  void __asan_store##size##_noabort(std::uintptr_t address) { meter.touch(address, size, true); }
ACCESSES(1)
ACCESSES(4)
ACCESSES(8)
ACCESSES(16)
void __asan_before_dynamic_init(const char* /*module*/) {}
void __asan_after_dynamic_init() {}
void __asan_loadN_noabort(std::uintptr_t address, std::size_t size) { meter.touch(address, size, false); }
void __asan_storeN_noabort(std::uintptr_t address, std::size_t size) { meter.touch(address, size, true); }

decltype(cudaMallocFromPoolAsync) __real_cudaMallocFromPoolAsync;
cudaError_t __wrap_cudaMallocFromPoolAsync(void** pointer, std::size_t bytes, cudaMemPool_t pool, cudaStream_t stream) {
  const cudaError_t status = __real_cudaMallocFromPoolAsync(pointer, bytes, pool, stream);
  if (status != cudaSuccess) return status;
  const auto start = reinterpret_cast<std::uintptr_t>(stand_in::resolve(*pointer, 0));
  meter.allocations[start] = {bytes, Sectors(bytes / sector_bytes + 1)};
  return status;
}

decltype(cudaFreeAsync) __real_cudaFreeAsync;
cudaError_t __wrap_cudaFreeAsync(void* pointer, cudaStream_t stream) {
  meter.allocations.erase(reinterpret_cast<std::uintptr_t>(stand_in::resolve(pointer, 0)));
  return __real_cudaFreeAsync(pointer, stream);
}

decltype(cudaLibraryGetKernel) __real_cudaLibraryGetKernel;
cudaError_t __wrap_cudaLibraryGetKernel(cudaKernel_t* kernel, cudaLibrary_t library, const char* name) {
  const cudaError_t status = __real_cudaLibraryGetKernel(kernel, library, name);
  meter.names[*kernel] = name;
  return status;
}

decltype(cudaLaunchKernel) __real_cudaLaunchKernel;
cudaError_t __wrap_cudaLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** arguments, std::size_t shared,
                                    cudaStream_t stream) {
  ++meter.launch;
  meter.launched.insert(meter.names.at(kernel));
  __real_cudaLaunchKernel(kernel, grid, block, arguments, shared, stream);
  return cudaStreamSynchronize(stream);
}

#define PRODUCTS(T, single, batched)                                                                                  \
  decltype(single) __real_##single;                                                                                   \
  cublasStatus_t __wrap_##single(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int64_t m,    \
                                 int64_t n, int64_t k, const T* alpha, const T* a, int64_t lda, const T* b,           \
                                 int64_t ldb, const T* beta, T* c, int64_t ldc) {                                     \
    count_product(m, n, k, *beta, 1);                                                                                 \
    return __real_##single(handle, op_a, op_b, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc);                         \
  }                                                                                                                   \
  decltype(batched) __real_##batched;                                                                                 \
  cublasStatus_t __wrap_##batched(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int64_t m,   \
                                  int64_t n, int64_t k, const T* alpha, const T* a, int64_t lda, long long step_a,    \
                                  const T* b, int64_t ldb, long long step_b, const T* beta, T* c, int64_t ldc,        \
                                  long long step_c, int64_t count) {                                                  \
    count_product(m, n, k, *beta, count);                                                                             \
    return __real_##batched(handle, op_a, op_b, m, n, k, alpha, a, lda, step_a, b, ldb, step_b, beta, c, ldc, step_c, \
                            count);                                                                                   \
  }
PRODUCTS(float, cublasSgemm_v2_64, cublasSgemmStridedBatched_64)
PRODUCTS(double, cublasDgemm_v2_64, cublasDgemmStridedBatched_64)
}
#pragma GCC visibility pop
// NOLINTEND(bugprone-reserved-identifier, bugprone-macro-parentheses, readability-identifier-naming)
