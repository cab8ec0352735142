#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <lamina/lamina.hpp>
#include <vector>

// A box of unit cubes, each cut into six tetrahedra. The nodes of the end at x = 0 come first.
struct Beam {
  static constexpr std::int64_t length = 20, side = 3, nodes_per_section = (side + 1) * (side + 1);

  static std::int64_t node(std::int64_t x, std::int64_t y, std::int64_t z) {
    return (x * (side + 1) + y) * (side + 1) + z;
  }

  static lamina::Tensor rest_positions() {
    const lamina::Tensor n = lamina::arange((length + 1) * nodes_per_section);
    return lamina::stack({floor_divide(n, nodes_per_section), floor_divide(n, side + 1) % (side + 1), n % (side + 1)},
                         1)
        .to(lamina::float64);
  }

  // A cube's tetrahedra are the six ways along its edges from the first corner to the last. Cubes go in the order of
  // their first corners.
  static lamina::Tensor tetrahedra() {
    std::vector<std::int64_t> corners;
    for (std::int64_t cube = 0; cube < length * side * side; ++cube) {
      const std::int64_t first = node(cube / (side * side), cube / side % side, cube % side);
      std::array steps{node(0, 0, 1), node(0, 1, 0), node(1, 0, 0)};
      do corners.insert(corners.end(), {first, first + steps[0], first + steps[0] + steps[1], first + node(1, 1, 1)});
      while (std::ranges::next_permutation(steps).found);
    }
    return lamina::tensor(corners, {std::ssize(corners) / 4, 4});
  }
};
