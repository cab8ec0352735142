// The driver's calls of cuFFT.
#include "src/cuda/toolkit/cuda_driver.hpp"

namespace lamina::detail::gpu {
namespace {

constexpr std::size_t max_fft_plans = 64;

cufftType type_of(const Transforms& transforms) {
  const bool is_double = transforms.dtype == float64;
  if (!transforms.is_real) return is_double ? CUFFT_Z2Z : CUFFT_C2C;
  if (transforms.is_inverse) return is_double ? CUFFT_Z2D : CUFFT_C2R;
  return is_double ? CUFFT_D2Z : CUFFT_R2C;
}

cufftResult execute(cufftHandle plan, cufftType type, void* in, void* out, int direction) {
  using Single = cufftComplex*;
  using Double = cufftDoubleComplex*;
  switch (type) {
    case CUFFT_C2C: return cufftExecC2C(plan, static_cast<Single>(in), static_cast<Single>(out), direction);
    case CUFFT_Z2Z: return cufftExecZ2Z(plan, static_cast<Double>(in), static_cast<Double>(out), direction);
    case CUFFT_R2C: return cufftExecR2C(plan, static_cast<float*>(in), static_cast<Single>(out));
    case CUFFT_D2Z: return cufftExecD2Z(plan, static_cast<double*>(in), static_cast<Double>(out));
    case CUFFT_C2R: return cufftExecC2R(plan, static_cast<Single>(in), static_cast<float*>(out));
    default: return cufftExecZ2D(plan, static_cast<Double>(in), static_cast<double*>(out));
  }
}

}  // namespace

void CudaDriver::require(cufftResult status, const char* action) const {
  if (status != CUFFT_SUCCESS) fail(action, "cuFFT gave the status " + std::to_string(status));
}

// A plan takes milliseconds to make, so it is kept. Its work area comes from the pool for each call.
void CudaDriver::fft(const Transforms& transforms, void* input, void* output) {
  constexpr const char* action = "take a Fourier transform";
  const Current current(index_);
  const std::scoped_lock lock(handles_mutex_);
  const cufftType type = type_of(transforms);
  const std::tuple key{type, transforms.length, transforms.count};
  if (!fft_plans_.contains(key)) {
    if (fft_plans_.size() == max_fft_plans) {
      synchronize();  // Queued transforms still read their plans' tables.
      for (const auto& entry : fft_plans_) cufftDestroy(entry.second.handle);
      fft_plans_.clear();
    }
    FftPlan plan{};
    long long length = transforms.length;
    require(cufftCreate(&plan.handle), action);
    cufftResult status = cufftSetAutoAllocation(plan.handle, 0);
    if (status == CUFFT_SUCCESS)
      status = cufftMakePlanMany64(plan.handle, 1, &length, nullptr, 1, 0, nullptr, 1, 0, type, transforms.count,
                                   &plan.work_bytes);
    if (status != CUFFT_SUCCESS) cufftDestroy(plan.handle);
    require(status, action);
    fft_plans_.emplace(key, plan);
  }
  const FftPlan& plan = fft_plans_.at(key);
  const Scratch work = scratch(plan.work_bytes);
  require(cufftSetStream(plan.handle, stream_), action);
  require(cufftSetWorkArea(plan.handle, work.get()), action);
  require(execute(plan.handle, type, input, output, transforms.is_inverse ? CUFFT_INVERSE : CUFFT_FORWARD), action);
}

}  // namespace lamina::detail::gpu
