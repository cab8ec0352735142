#pragma once

#include <cstdint>

namespace lamina::detail::host {

// Threefry-2x32 with 20 rounds (Salmon et al., "Parallel random numbers: as easy as 1, 2, 3"). Word 0 of the key, the
// counter and the result is the low half. It is inline so that a loop over it can be vectorised.
[[gnu::always_inline]] inline std::uint64_t threefry(std::uint64_t key, std::uint64_t counter) {
  const int rotations[8] = {13, 15, 26, 6, 17, 29, 16, 24};
  const auto low = static_cast<std::uint32_t>(key);
  const auto high = static_cast<std::uint32_t>(key >> 32);
  const std::uint32_t schedule[3] = {low, high, low ^ high ^ 0x1BD11BDAU};
  std::uint32_t x = static_cast<std::uint32_t>(counter) + low;
  std::uint32_t y = static_cast<std::uint32_t>(counter >> 32) + high;
#pragma GCC unroll 20
  for (std::uint32_t round = 0; round < 20; ++round) {
    x += y;
    y = ((y << rotations[round % 8]) | (y >> (32 - rotations[round % 8]))) ^ x;
    if (round % 4 == 3) {
      const std::uint32_t injection = round / 4 + 1;
      x += schedule[injection % 3];
      y += schedule[(injection + 1) % 3] + injection;
    }
  }
  return (static_cast<std::uint64_t>(y) << 32) | x;
}

}  // namespace lamina::detail::host
