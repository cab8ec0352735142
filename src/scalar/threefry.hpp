#pragma once

#include <cstdint>

// All of it is inlined, so that a loop over it can be vectorised, for any instruction set.
namespace lamina::detail::scalar {

[[gnu::always_inline]] inline uint32_t rotated_left(uint32_t x, int by) { return (x << by) | (x >> (32 - by)); }

// 32 bits, whose sums wrap.
template <class W>
concept Word = requires(W x, uint32_t constant) { x = rotated_left((x + x + constant) ^ x ^ constant, 1); };

// Threefry-2x32 with 20 rounds (Salmon et al., "Parallel random numbers: as easy as 1, 2, 3"). It replaces the counter
// (x, y) with the result. The first word of each pair is the low half of an int64.
template <Word W>
[[gnu::always_inline]] inline void threefry(W low_key, W high_key, W& x, W& y) {
  const int rotations[8] = {13, 15, 26, 6, 17, 29, 16, 24};
  const W schedule[3] = {low_key, high_key, low_key ^ high_key ^ 0x1BD11BDAU};
  x = x + low_key;
  y = y + high_key;
#pragma GCC unroll 20
  for (uint32_t round = 0; round < 20; ++round) {
    x = x + y;
    y = rotated_left(y, rotations[round % 8]) ^ x;
    if (round % 4 == 3) {
      const uint32_t injection = round / 4 + 1;
      x = x + schedule[injection % 3];
      y = y + (schedule[(injection + 1) % 3] + injection);
    }
  }
}

[[gnu::always_inline]] inline uint64_t threefry(uint64_t key, uint64_t counter) {
  auto x = static_cast<uint32_t>(counter);
  auto y = static_cast<uint32_t>(counter >> 32);
  threefry(static_cast<uint32_t>(key), static_cast<uint32_t>(key >> 32), x, y);
  return (static_cast<uint64_t>(y) << 32) | x;
}

}  // namespace lamina::detail::scalar
