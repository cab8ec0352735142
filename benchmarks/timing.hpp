#pragma once

#include <algorithm>
#include <chrono>
#include <cmath>
#include <concepts>
#include <cstdint>
#include <vector>

namespace bench {

template <std::invocable Call>
double seconds_for(std::int64_t calls, const Call& call) {
  const auto start = std::chrono::steady_clock::now();
  for (std::int64_t i = 0; i < calls; ++i) call();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

// The median seconds per call. After a warm-up of a fifth of `duration`, it times batches of about a millisecond for
// at least `duration` seconds and five batches.
template <std::invocable Call>
double median_seconds(double duration, const Call& call) {
  std::int64_t calls = 0;
  double warm_up = 0;
  for (std::int64_t count = 1; warm_up < duration / 5; count *= 2) {
    warm_up += seconds_for(count, call);
    calls += count;
  }
  const double batch = std::ceil(1e-3 * static_cast<double>(calls) / warm_up);

  std::vector<double> times;
  double spent = 0;
  while (spent < duration || times.size() < 5) spent += times.emplace_back(seconds_for(std::llround(batch), call));
  const auto middle = times.begin() + std::ssize(times) / 2;
  std::ranges::nth_element(times, middle);
  return *middle / batch;
}

}  // namespace bench
