#pragma once

#include <cstddef>

// This program's allocators refuse every large request. So a call that needs real memory for a huge tensor fails at
// once, and in the same way on any machine and under any sanitizer.
namespace lamina::testing {

inline constexpr std::size_t max_tensor_bytes = std::size_t{1} << 20;

}  // namespace lamina::testing
