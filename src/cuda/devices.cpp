#include "src/cuda/devices.hpp"

#include <dlfcn.h>

#include <atomic>
#include <cstdlib>
#include <mutex>
#include <vector>

#include "src/core/disk_cache.hpp"
#include "src/core/fail.hpp"
#include "src/core/files.hpp"

namespace lamina::detail::gpu {
namespace {

// Beside this library, unless the environment names another. It is empty in a build without the toolkit.
std::string driver_path() {
  if (const char* chosen = std::getenv("LAMINA_CUDA_DRIVER"); chosen != nullptr && *chosen != '\0') return chosen;
  constexpr std::string_view name = LAMINA_CUDA_DRIVER_NAME;  // NOLINT(readability-redundant-string-init)
  return name.empty() ? "" : beside_library(name);
}

class Devices {
 public:
  Devices() {
    const std::string path = driver_path();
    if (path.empty()) return;
    if (void* library = dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL))
      toolkit_ = static_cast<const Toolkit*>(dlsym(library, "lamina_cuda_toolkit"));
    if (toolkit_ == nullptr) reason_ = text("the CUDA back end cannot be loaded: {}", dlerror());
    else drivers = std::vector<std::atomic<Driver*>>(toolkit_->count_devices(reason_));
    if (!drivers.empty())
      reason_ = text("this machine has {} CUDA device{}", drivers.size(), drivers.size() > 1 ? "s" : "");
  }

  Driver& open(Device device) {
    if (device.kind != Device::Kind::Cuda)
      fail<DeviceError>("there is one CPU, and its index is 0, not {}", device.index);
    if (device.index < 0 || device.index >= std::ssize(drivers))
      fail<DeviceError>("{} is not available: {}", device, reason_);
    std::atomic<Driver*>& driver = drivers[device.index];
    if (driver != nullptr) return *driver;
    const std::scoped_lock lock(mutex_);
    if (driver == nullptr)
      driver = toolkit_->open(device.index, [](std::string_view cause) { fail<DeviceError>("{}", cause); }).release();
    return *driver;
  }

  std::vector<std::atomic<Driver*>> drivers;

 private:
  const Toolkit* toolkit_ = nullptr;
  std::string reason_ = "this build of lamina has no CUDA back end";
  std::mutex mutex_;
};

constinit std::atomic<bool> has_looked = false;

// Never destroyed, since a static tensor may outlive it.
Devices& devices() {
  static Devices* const all = [] {
    has_looked = true;
    return new Devices();
  }();
  return *all;
}

}  // namespace

int device_count() { return static_cast<int>(devices().drivers.size()); }

Driver& driver_of(Device device) { return devices().open(device); }

std::unique_ptr<const Library> load_source(Driver& driver, const std::string& source) {
  return driver.load(DiskCache::of_user().find_or_make(text("{}\n{}", driver.compiler(), source),
                                                       [&] { return driver.compile(source); }));
}

void synchronize_devices() {
  if (!has_looked) return;
  for (Driver* driver : devices().drivers)
    if (driver != nullptr) driver->synchronize();
}

}  // namespace lamina::detail::gpu
