// cuFFT as the sums that define a transform, which hold their arguments to NVIDIA's documented rules.
#include <cufft.h>

#include <complex>
#include <cstdint>
#include <deque>
#include <limits>
#include <mutex>
#include <numbers>

#include "tests/cuda/stand_in/stand_in.hpp"

namespace {

using stand_in::require;

struct Plan {
  bool is_live = true, allocates = true;
  cufftType type = CUFFT_C2C;
  long long length = 0, count = 0;
  cudaStream_t stream = nullptr;
  void* work = nullptr;
};
constexpr std::size_t work_bytes = 256;

std::mutex plans_mutex;
std::deque<Plan> plans;

Plan& plan_of(cufftHandle handle) {
  const std::scoped_lock lock(plans_mutex);
  require(plans.at(handle).is_live, "a plan is not used after its end");
  return plans[handle];
}

template <class T>
cufftResult transform(cufftHandle handle, cufftType type, void* input, void* output, int sign) {
  const Plan plan = plan_of(handle);
  const bool from_real = type == CUFFT_R2C || type == CUFFT_D2Z;
  const bool to_real = type == CUFFT_C2R || type == CUFFT_Z2D;
  require(plan.type == type && plan.length > 0, "a plan is made for the transform that it runs");
  for (const void* data : {input, output})
    require(reinterpret_cast<std::uintptr_t>(data) % (2 * sizeof(T)) == 0, "data is aligned as a complex number");
  stand_in::enqueue(plan.stream, [=] {
    plan_of(handle);
    if (!plan.allocates) stand_in::resolve(plan.work, work_bytes);
    const long long n = plan.length;
    const long long spectrum = from_real || to_real ? 2 * (n / 2 + 1) : 2 * n;
    const long long in_size = from_real ? n : spectrum;
    const long long out_size = to_real ? n : spectrum;
    T* in = stand_in::resolve_array(static_cast<T*>(input), plan.count * in_size);
    T* out = stand_in::resolve_array(static_cast<T*>(output), plan.count * out_size);
    for (long long line = 0; line < plan.count; ++line, in += in_size, out += out_size) {
      require(!to_real || (in[1] == 0 && (n % 2 != 0 || in[n + 1] == 0)), "the spectrum of a real signal is Hermitian");
      const auto element = [&](long long j) -> std::complex<double> {
        if (from_real) return in[j];
        if (to_real && 2 * j > n) return {in[2 * (n - j)], -in[2 * (n - j) + 1]};
        return {in[2 * j], in[2 * j + 1]};
      };
      for (long long k = 0; k < (to_real ? n : out_size / 2); ++k) {
        std::complex<double> sum;
        for (long long j = 0; j < n; ++j)
          sum += element(j) * std::polar(1.0, sign * 2 * std::numbers::pi * double(j * k % n) / double(n));
        out[to_real ? k : 2 * k] = static_cast<T>(sum.real());
        if (!to_real) out[2 * k + 1] = static_cast<T>(sum.imag());
      }
      if (to_real) std::fill_n(in, in_size, std::numeric_limits<T>::quiet_NaN());  // cuFFT overwrites it.
    }
  });
  return CUFFT_SUCCESS;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name, readability-non-const-parameter)
cufftResult cufftCreate(cufftHandle* handle) {
  const std::scoped_lock lock(plans_mutex);
  *handle = static_cast<cufftHandle>(plans.size());
  plans.emplace_back();
  return CUFFT_SUCCESS;
}

cufftResult cufftDestroy(cufftHandle handle) { return plan_of(handle).is_live = false, CUFFT_SUCCESS; }
cufftResult cufftSetStream(cufftHandle handle, cudaStream_t stream) {
  return plan_of(handle).stream = stream, CUFFT_SUCCESS;
}
cufftResult cufftSetWorkArea(cufftHandle handle, void* work) { return plan_of(handle).work = work, CUFFT_SUCCESS; }
cufftResult cufftSetAutoAllocation(cufftHandle handle, int allocates) {
  return plan_of(handle).allocates = allocates != 0, CUFFT_SUCCESS;
}

cufftResult cufftMakePlanMany64(cufftHandle handle, int rank, long long* lengths, long long* in_layout, long long,
                                long long, long long* out_layout, long long, long long, cufftType type, long long count,
                                std::size_t* bytes) {
  require(rank == 1 && *lengths > 0 && count > 0 && in_layout == nullptr && out_layout == nullptr,
          "a plan is for lines with no gaps");
  Plan& plan = plan_of(handle);
  plan.type = type;
  plan.length = *lengths;
  plan.count = count;
  *bytes = work_bytes;
  return CUFFT_SUCCESS;
}

cufftResult cufftExecC2C(cufftHandle plan, cufftComplex* in, cufftComplex* out, int direction) {
  return transform<float>(plan, CUFFT_C2C, in, out, direction);
}
cufftResult cufftExecZ2Z(cufftHandle plan, cufftDoubleComplex* in, cufftDoubleComplex* out, int direction) {
  return transform<double>(plan, CUFFT_Z2Z, in, out, direction);
}
cufftResult cufftExecR2C(cufftHandle plan, cufftReal* in, cufftComplex* out) {
  return transform<float>(plan, CUFFT_R2C, in, out, CUFFT_FORWARD);
}
cufftResult cufftExecD2Z(cufftHandle plan, cufftDoubleReal* in, cufftDoubleComplex* out) {
  return transform<double>(plan, CUFFT_D2Z, in, out, CUFFT_FORWARD);
}
cufftResult cufftExecC2R(cufftHandle plan, cufftComplex* in, cufftReal* out) {
  return transform<float>(plan, CUFFT_C2R, in, out, CUFFT_INVERSE);
}
cufftResult cufftExecZ2D(cufftHandle plan, cufftDoubleComplex* in, cufftDoubleReal* out) {
  return transform<double>(plan, CUFFT_Z2D, in, out, CUFFT_INVERSE);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name, readability-non-const-parameter)
