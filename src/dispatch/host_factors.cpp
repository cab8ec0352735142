#include "src/cpu/kernels.hpp"
#include "src/cuda/devices.hpp"
#include "src/cuda/kernels.hpp"
#include "src/cuda/shape.hpp"

namespace lamina::detail::gpu {

// The host factors them, and so this waits for the GPU.
TensorList kernel(const ComplexFactors& op, const Tensor& a) {
  Driver& driver = driver_of(a.device());
  const auto bytes_of = [](const Tensor& x) { return x.numel() * size_of(x.dtype()); };
  const Tensor on_host = Dense::empty(a.shape(), a.dtype());
  if (a.numel() > 0) driver.download(dense(on_host).data, dense(row_major(a)).data, bytes_of(a));
  TensorList results;
  for (const Tensor& factor : host::kernel(op, on_host)) {
    results.push_back(empty({factor.shape(), factor.dtype(), a.device()}));
    if (factor.numel() > 0) driver.upload(dense(results.back()).data, dense(factor).data, bytes_of(factor));
  }
  return results;
}

}  // namespace lamina::detail::gpu
