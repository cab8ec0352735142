#pragma once

#include "src/cuda/driver.hpp"

namespace lamina::detail::gpu {

// Compiles the source, unless the disk has its image from an earlier run, and loads it.
std::unique_ptr<const Library> load_source(Driver& driver, const std::string& source);

}  // namespace lamina::detail::gpu
