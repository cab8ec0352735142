// The contexts of the GPUs. The runtime works in whichever is current, but only libcuda can say that none is. Its
// functions come through the runtime, so that this library loads on a machine that has no libcuda.
#include <cudaTypedefs.h>

#include <array>

#include "src/cuda/toolkit/cuda_driver.hpp"

namespace lamina::detail::gpu {
namespace {

// Each is written before its GPU's driver exists, and drivers are opened one at a time.
constinit std::array<CUcontext, 1024> primary_contexts{};
constinit PFN_cuCtxPushCurrent_v4000 push_context = nullptr;
constinit PFN_cuCtxPopCurrent_v4000 pop_context = nullptr;

}  // namespace

// It fails once the process has begun to end, and so then does whatever it is for.
CudaDriver::Current::Current(int index) : is_pushed_(push_context(primary_contexts[index]) == CUDA_SUCCESS) {}

CudaDriver::Current::~Current() {
  CUcontext own = nullptr;
  if (is_pushed_) pop_context(&own);
}

void CudaDriver::open_context() const {
  const auto find = [&]<class Function>(Function& function, const char* name) {
    if (function != nullptr) return;
    constexpr unsigned version = 12000;  // At which the functions have these types.
    void* found = nullptr;
    require(cudaGetDriverEntryPointByVersion(name, &found, version, cudaEnableDefault, nullptr), "start");
    if (found == nullptr) fail("start", std::string("NVIDIA's driver has no ") + name);
    function = reinterpret_cast<Function>(found);
  };
  require(cudaInitDevice(index_, 0, 0), "start");
  PFN_cuDeviceGet_v2000 get_device = nullptr;
  PFN_cuDevicePrimaryCtxRetain_v7000 retain = nullptr;
  find(get_device, "cuDeviceGet");
  find(retain, "cuDevicePrimaryCtxRetain");
  find(push_context, "cuCtxPushCurrent");
  find(pop_context, "cuCtxPopCurrent");
  CUdevice device = 0;
  if (get_device(&device, index_) != CUDA_SUCCESS || retain(&primary_contexts.at(index_), device) != CUDA_SUCCESS)
    fail("start", "it has no context");
}

}  // namespace lamina::detail::gpu
