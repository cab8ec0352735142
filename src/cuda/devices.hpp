#pragma once

#include "lamina/device.hpp"
#include "src/cuda/driver.hpp"

// The GPUs of this machine.
namespace lamina::detail::gpu {

int device_count();

// A DeviceError says why if the GPU is not there.
Driver& driver_of(Device device);

// Waits for those that are in use.
void synchronize_devices();

// Compiles it, unless the disk cache has that.
std::unique_ptr<const Library> load_source(Driver& driver, const std::string& source);

}  // namespace lamina::detail::gpu
