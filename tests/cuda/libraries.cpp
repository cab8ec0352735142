// The limits of NVIDIA's libraries. The driver is called directly, since matrices this large do not fit the stand-in.
#include <dlfcn.h>

#include "src/cuda/devices.hpp"
#include "tests/cuda/on_gpu.hpp"

TEST_CASE("cuSOLVER gets work space that an int cannot count, and a matrix too large is named") {
  auto& driver = lm::detail::gpu::driver_of(::gpu);
  const auto square = [](std::int64_t n) { return lm::detail::gpu::PackedMatrix{lm::float64, nullptr, n, n}; };
  for (const auto& [n, cause] : {std::pair(24000, "cannot allocate 18432000001 bytes"),
                                 {40000, "a matrix of 40000 x 40000 is too large for cuSOLVER"},
                                 {46341, "a matrix of 46341 x 46341 is too large for cuSOLVER"}}) {
    const auto a = square(n);
    CHECK(throws<lm::DeviceError>([&] { driver.syevd(a, nullptr, true, nullptr); }, cause));
    CHECK(throws<lm::DeviceError>([&] { driver.gesvd(a, nullptr, nullptr, nullptr, nullptr); }, cause));
  }
  CHECK(throws<lm::DeviceError>([&] { driver.geqrf({lm::float64, nullptr, 1, 1 << 30}, nullptr); },
                                "cannot find QR factors: a matrix of 1 x 1073741824 is too large"));
}

TEST_CASE("a sort does not report an error that the program has left") {
  const Tensor x = -lm::arange(200, lm::int64, gpu);  // Its kernel makes the stand-in's names global.
  reinterpret_cast<void (*)()>(dlsym(RTLD_DEFAULT, "stand_in_leave_error"))();
  CHECK(equal(argsort(x)[0], tensor(199)));
}
