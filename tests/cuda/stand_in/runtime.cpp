// The CUDA runtime and CUB, for a machine with two small GPUs.
#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <cstring>
#include <iostream>
#include <map>
#include <mutex>
#include <numeric>
#include <utility>

#include "src/cuda/toolkit/toolkit.hpp"
#include "tests/cuda/stand_in/stand_in.hpp"

struct CUstream_st {
  int device;
  std::function<void()>* taken = nullptr;  // Where its work goes, if not to the queue.
};

namespace stand_in {
namespace {

constexpr std::size_t max_allocation = std::size_t{1} << 30;
// No processor takes an address with these bits.
constexpr std::uintptr_t device_tag = std::uintptr_t{0xD0DA} << 48;

struct Machine {
  std::mutex mutex;
  std::vector<std::function<void()>> queue;
  std::map<std::uintptr_t, std::vector<std::uint8_t>, std::greater<>> allocations;
  long launches = 0;
  std::array<std::atomic<std::uint64_t>, device_count> release_thresholds{};
};
Machine& machine = *new Machine();

thread_local cudaError_t last_error = cudaSuccess;

void push(cudaStream_t stream, std::function<void()> work, int launches = 0) {
  require(stream != nullptr && stream->device == current_device(), "a stream is used on its own device");
  if (stream->taken != nullptr) return stream->taken->swap(work);
  const std::scoped_lock lock(machine.mutex);
  machine.queue.push_back(std::move(work));
  machine.launches += launches;
}

}  // namespace

void require(bool holds, const std::string& rule) {
  if (holds) return;
  std::cerr << "CUDA stand-in: it is not so that " << rule << '\n';
  std::abort();
}

void enqueue(cudaStream_t stream, std::function<void()> work) { push(stream, std::move(work), 1); }

std::function<void()> work_of(const std::function<void(cudaStream_t)>& queue_one) {
  std::function<void()> work;
  CUstream_st stream{current_device(), &work};
  queue_one(&stream);
  return work;
}

void* resolve(const void* device_pointer, std::size_t bytes) {
  const auto address = reinterpret_cast<std::uintptr_t>(device_pointer);
  const auto found = machine.allocations.lower_bound(address);
  if (found == machine.allocations.end() || address + bytes > found->first + found->second.size())
    require(false, "a pointer is to live device memory, with room for all that is asked of it");
  return found->second.data() + (address - found->first);
}

std::span<const char> allocation_around(const void* address) {
  const auto found = machine.allocations.lower_bound(reinterpret_cast<std::uintptr_t>(address) | device_tag);
  if (found == machine.allocations.end()) return {};
  return {reinterpret_cast<const char*>(found->second.data()), found->second.size()};
}

}  // namespace stand_in

using namespace stand_in;

extern "C" [[gnu::visibility("default")]] long stand_in_launches() { return machine.launches; }
extern "C" [[gnu::visibility("default")]] long stand_in_release_threshold() {
  return static_cast<long>(machine.release_thresholds[0]);
}
// As a failed call of the program's own would.
extern "C" [[gnu::visibility("default")]] void stand_in_leave_error() { last_error = cudaErrorMemoryAllocation; }

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name, performance-no-int-to-ptr)

cudaError_t cudaGetDeviceCount(int* count) { return *count = device_count, cudaSuccess; }
cudaError_t cudaDriverGetVersion(int* version) { return *version = CUDART_VERSION, cudaSuccess; }
cudaError_t cudaGetLastError() { return std::exchange(last_error, cudaSuccess); }
const char* cudaGetErrorString(cudaError_t error) {
  return error == cudaErrorMemoryAllocation ? "out of memory" : "error";
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int) {
  *value = attribute == cudaDevAttrComputeCapabilityMajor ? 9 : int{attribute == cudaDevAttrMemoryPoolsSupported};
  return cudaSuccess;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned) {
  *stream = new CUstream_st{current_device()};
  return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t) {
  const std::scoped_lock lock(machine.mutex);
  for (const auto& work : std::exchange(machine.queue, {})) work();
  return cudaSuccess;
}

cudaError_t cudaMemPoolCreate(cudaMemPool_t*, const cudaMemPoolProps* properties) {
  require(properties->allocType == cudaMemAllocationTypePinned &&
              properties->location.type == cudaMemLocationTypeDevice && properties->location.id == current_device(),
          "a pool is pinned memory of its device");
  return cudaSuccess;
}
cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t, cudaMemPoolAttr attribute, void* value) {
  require(attribute == cudaMemPoolAttrReleaseThreshold, "only the release threshold of a pool is set");
  machine.release_thresholds.at(current_device()) = *static_cast<const std::uint64_t*>(value);
  return cudaSuccess;
}
cudaError_t cudaMemPoolTrimTo(cudaMemPool_t, std::size_t) { return cudaSuccess; }

cudaError_t cudaMallocFromPoolAsync(void** pointer, std::size_t bytes, cudaMemPool_t, cudaStream_t) {
  if (bytes > max_allocation) return last_error = cudaErrorMemoryAllocation;
  std::vector<std::uint8_t> memory(bytes, 0xFF);
  const std::uintptr_t address = reinterpret_cast<std::uintptr_t>(memory.data()) | device_tag;
  const std::scoped_lock lock(machine.mutex);
  machine.allocations[address] = std::move(memory);
  *pointer = reinterpret_cast<void*>(address);
  return cudaSuccess;
}

cudaError_t cudaFreeAsync(void* pointer, cudaStream_t stream) {
  push(stream, [address = reinterpret_cast<std::uintptr_t>(pointer)] {
    require(machine.allocations.erase(address) == 1, "memory is freed once");
  });
  return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind, cudaStream_t stream) {
  push(stream, [=] {
    if (kind == cudaMemcpyHostToDevice) std::memcpy(resolve(to, bytes), from, bytes);
    else std::memcpy(to, resolve(from, bytes), bytes);
  });
  return cudaSuccess;
}

cudaError_t cudaLibraryLoadData(cudaLibrary_t* library, const void* code, cudaJitOption*, void**, unsigned,
                                cudaLibraryOption*, void**, unsigned) {
  *library = static_cast<cudaLibrary_t>(build_for_host(static_cast<const char*>(code)));
  return cudaSuccess;
}

cudaError_t cudaLibraryGetKernel(cudaKernel_t* kernel, cudaLibrary_t library, const char* name) {
  *kernel = static_cast<cudaKernel_t>(dlsym(library, (std::string("host_") + name).c_str()));
  return *kernel != nullptr ? cudaSuccess : cudaErrorSymbolNotFound;
}

cudaError_t cudaLibraryUnload(cudaLibrary_t library) { return dlclose(library), cudaSuccess; }

cudaError_t cudaLaunchKernel(const void* function, dim3 grid, dim3 block, void** arguments, std::size_t,
                             cudaStream_t stream) {
  const auto& kernel = *static_cast<const HostKernel*>(function);
  std::string bytes;
  std::vector<std::size_t> pointers;
  for (unsigned i = 0; i < kernel.parameter_count; ++i) {
    if (kernel.parameters[i].starts_with_pointer) pointers.push_back(bytes.size());
    bytes.append(static_cast<const char*>(arguments[i]), kernel.parameters[i].bytes);
  }
  require(grid.x > 0 && grid.x <= INT32_MAX && block.x > 0 && block.x <= 256 && bytes.size() <= 32764,
          "a launch is within the limits");
  enqueue(stream, [=, &kernel]() mutable {
    for (const std::size_t offset : pointers)
      if (void*& pointer = *reinterpret_cast<void**>(&bytes[offset]); pointer != nullptr) pointer = resolve(pointer, 0);
    run_grid(kernel, grid.x, block.x, bytes.data());
  });
  return cudaSuccess;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name, performance-no-int-to-ptr)

cudaError_t lamina::detail::gpu::radix_sort_pairs(void* scratch, std::size_t& scratch_bytes, const std::uint64_t* keys,
                                                  std::uint64_t* sorted_keys, const std::int64_t* values,
                                                  std::int64_t* sorted_values, std::int64_t count, int bits,
                                                  cudaStream_t stream) {
  if (last_error != cudaSuccess) return cudaGetLastError();  // As CUB does.
  if (scratch == nullptr) return scratch_bytes = count, cudaSuccess;
  enqueue(stream, [=] {
    resolve(scratch, count);
    const std::uint64_t* key = resolve_array(keys, count);
    std::vector<std::int64_t> order(count);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](std::int64_t i) { return std::pair(key[i] << (64 - bits), i); });
    for (std::int64_t i = 0; i < count; ++i) {
      *resolve_array(sorted_keys + i, 1) = key[order[i]];
      *resolve_array(sorted_values + i, 1) = *resolve_array(values + order[i], 1);
    }
  });
  return cudaSuccess;
}
