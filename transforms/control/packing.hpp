#pragma once

#include <cstdint>
#include <vector>

namespace lamina::detail {

// A cotangent is packed as nothing, as its value, or as its value and its mask, which may be uniform.
enum class Packing : std::uint8_t { Zero, Dense, Uniform, Masked };
using Packings = std::vector<Packing>;

}  // namespace lamina::detail
