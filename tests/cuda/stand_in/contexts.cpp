// Which GPUs have a context, and which one is a thread's. A real context takes hundreds of megabytes.
#include <cuda.h>

#include <array>
#include <atomic>
#include <map>
#include <string_view>

#include "tests/cuda/stand_in/stand_in.hpp"

struct CUctx_st {
  std::atomic<bool> exists = false;
};

namespace {

constinit std::array<CUctx_st, stand_in::device_count> contexts{};

// Plain data, since the destructors of static tensors still use it.
constinit thread_local std::array<int, 16> stack{};
constinit thread_local std::size_t depth = 0;

CUresult device_get(CUdevice* device, int index) { return *device = index, CUDA_SUCCESS; }

CUresult retain(CUcontext* context, CUdevice device) {
  *context = &contexts.at(device);
  (*context)->exists = true;
  return CUDA_SUCCESS;
}

CUresult push(CUcontext context) {
  stand_in::require(context != nullptr && context->exists, "only a context that exists is pushed");
  stack.at(depth++) = static_cast<int>(context - contexts.data());
  return CUDA_SUCCESS;
}

CUresult pop(CUcontext* context) {
  stand_in::require(depth > 0, "a context is popped after it is pushed");
  return *context = &contexts.at(stack.at(--depth)), CUDA_SUCCESS;
}

}  // namespace

int stand_in::current_device() {
  if (depth == 0) cudaSetDevice(0);
  return stack.at(depth - 1);
}

// A bit for each GPU that has one.
extern "C" [[gnu::visibility("default")]] long stand_in_contexts() {
  return (contexts[0].exists ? 1 : 0) + (contexts[1].exists ? 2 : 0);
}
extern "C" [[gnu::visibility("default")]] long stand_in_thread_context() {
  return depth == 0 ? -1 : stack.at(depth - 1);
}
// As a program that uses CUDA itself might.
extern "C" [[gnu::visibility("default")]] long stand_in_choose_first_gpu() { return cudaSetDevice(0); }

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

cudaError_t cudaInitDevice(int device, unsigned, unsigned) { return contexts.at(device).exists = true, cudaSuccess; }

cudaError_t cudaGetDevice(int* device) { return *device = depth == 0 ? 0 : stack.at(depth - 1), cudaSuccess; }

cudaError_t cudaSetDevice(int device) {
  if (depth == 0) ++depth;
  stack.at(depth - 1) = device;
  return cudaInitDevice(device, 0, 0);
}

cudaError_t cudaGetDriverEntryPointByVersion(const char* name, void** function, unsigned, unsigned long long,
                                             cudaDriverEntryPointQueryResult*) {
  std::map<std::string_view, void*> known{{"cuDeviceGet", reinterpret_cast<void*>(device_get)},
                                          {"cuDevicePrimaryCtxRetain", reinterpret_cast<void*>(retain)},
                                          {"cuCtxPushCurrent", reinterpret_cast<void*>(push)},
                                          {"cuCtxPopCurrent", reinterpret_cast<void*>(pop)}};
  return *function = known[name], cudaSuccess;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
