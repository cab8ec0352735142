#pragma once

#include <array>
#include <cmath>
#include <cstddef>
#include <vector>

// What the Taylor benchmarks of lamina and of CppAD share. compare_taylor.py has the same for JAX.
namespace bench {

inline constexpr std::size_t taylor_order = 10;
inline constexpr std::size_t bodies = 7;
inline constexpr std::array<std::size_t, 4> mlp_widths{16, 64, 64, 16};
inline constexpr std::size_t mlp_batch = 64;

// Numbers in [-scale, scale] that are the same in every program.
inline std::vector<double> scattered(std::size_t count, std::size_t seed, double scale) {
  std::vector<double> numbers(count);
  for (std::size_t i = 0; i < count; ++i) numbers[i] = scale * std::sin(static_cast<double>((i + seed) * (i + 1)));
  return numbers;
}

inline std::vector<double> taylor_term(std::size_t count, std::size_t k) {
  return scattered(count, k + 1, k == 0 ? 2 : 0.1);
}

// By which the programs' results are compared.
inline double total_magnitude(const std::vector<double>& numbers) {
  double total = 0;
  for (const double x : numbers) total += std::abs(x);
  return total;
}

// Row-major, with a row for each input.
inline std::vector<double> mlp_weights(std::size_t layer) {
  return scattered(mlp_widths[layer] * mlp_widths[layer + 1], 100 + layer, 0.2);
}

// The rates of a double pendulum's two angles and of their speeds.
template <class T>
std::vector<T> pendulum(const std::vector<T>& x) {
  const T s = sin(x[0] - x[1]);
  const T c = cos(x[0] - x[1]);
  const T upper = -s * x[3] * x[3] - 2 * 9.81 * sin(x[0]);
  const T lower = s * x[2] * x[2] - 9.81 * sin(x[1]);
  const T inertia = 2 - c * c;
  return {x[2], x[3], (upper - c * lower) / inertia, (2 * lower - c * upper) / inertia};
}

// The accelerations of bodies in a plane, from their positions.
template <class T>
std::vector<T> gravity(const std::vector<T>& x) {
  std::vector<T> acceleration(x.size(), T(0));
  for (std::size_t i = 0; i < x.size(); i += 2) {
    for (std::size_t j = 0; j < i; j += 2) {
      const std::array<T, 2> d{x[j] - x[i], x[j + 1] - x[i + 1]};
      const T weight = pow(d[0] * d[0] + d[1] * d[1], -1.5);
      for (std::size_t axis = 0; axis < 2; ++axis) {
        const T pull = weight * d[axis];
        acceleration[i + axis] += pull;
        acceleration[j + axis] -= pull;
      }
    }
  }
  return acceleration;
}

}  // namespace bench
