#pragma once

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstdint>
#include <functional>
#include <lamina/lamina.hpp>
#include <stdexcept>
#include <utility>

// Programs of any size, and what they cost in memory.
namespace bench {

namespace lm = lamina;
using lm::Tensor;

// The state after some steps of x <- x + sin(x) / 100000.
inline Tensor drift(const Tensor& start, std::int64_t steps) {
  return lm::scan([](const Tensor& x, const Tensor&) { return std::pair{x + 1e-5 * sin(x), lm::none}; }, start, steps)
      .first;
}

inline Tensor drift_in_blocks(const Tensor& start, std::int64_t blocks, std::int64_t steps_per_block) {
  const auto block = lm::checkpoint([&](const Tensor& x) { return drift(x, steps_per_block); });
  return lm::scan([&](const Tensor& x, const Tensor&) { return std::pair{block(x), lm::none}; }, start, blocks).first;
}

// Of every five primitives, simplifying leaves two: one is a repeat, one an identity and one unused.
inline Tensor chain(Tensor x, std::int64_t nodes) {
  for (std::int64_t i = 0; i < nodes; i += 5) {
    const Tensor unused = cos(x);
    x = sin(x) + sin(x) * 1;
  }
  return x;
}

// By how many megabytes `work` raises the peak memory of a process. A peak never falls, so it runs in a child, on one
// thread. `warm_up` runs there first, to page in the code.
inline double peak_growth(const std::function<void()>& warm_up, const std::function<void()>& work) {
  const auto peak = [] {
    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    return static_cast<double>(usage.ru_maxrss) * 1024 / 1e6;
  };
  std::array<int, 2> channel{};
  if (pipe(channel.data()) != 0) throw std::runtime_error("cannot open a pipe");
  double growth = 0;
  const pid_t child = fork();
  if (child == 0) {
    [&]() noexcept {
      lm::set_num_threads(1);
      warm_up();
      const double before = peak();
      work();
      growth = peak() - before;
    }();
    _exit(write(channel[1], &growth, sizeof growth) == sizeof growth ? 0 : 1);
  }
  close(channel[1]);
  const bool is_measured = read(channel[0], &growth, sizeof growth) == sizeof growth;
  close(channel[0]);
  if (child > 0) waitpid(child, nullptr, 0);
  if (!is_measured) throw std::runtime_error("the process that measures memory failed");
  return growth;
}

// The megabytes that the gradient of 100,000 steps on 64 numbers takes.
inline double gradient_megabytes(bool is_jitted, bool is_checkpointed) {
  const auto gradient_of = [=](std::int64_t blocks, std::int64_t steps_per_block) {
    const auto gradient = lm::grad([&](const Tensor& x) {
      return sum(is_checkpointed ? drift_in_blocks(x, blocks, steps_per_block) : drift(x, blocks * steps_per_block));
    });
    const Tensor x = lm::linspace(0, 1, 64);
    return is_jitted ? lm::jit(gradient)(x) : gradient(x);
  };
  return peak_growth([&] { gradient_of(2, 2); }, [&] { gradient_of(250, 400); });
}

}  // namespace bench
