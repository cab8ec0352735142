#pragma once

#include <array>
#include <string>
#include <unordered_map>
#include <vector>

#include "src/compiler/cuda/grid.hpp"
#include "src/compiler/ir/program.hpp"

namespace lamina::detail::compiler::cuda_c {

// Where kernels keep the first failure, as in note_failure of prelude.cuh. Each word starts as INT64_MAX.
struct FailureSlot {
  std::int64_t rank;   // See CheckRanks.
  std::int64_t epoch;  // The host starts a new one after each step of a loop that holds checks.
  std::int64_t lock;
  std::array<std::uint64_t, max_checked_values> words;
};

// One run of a kernel. Its arguments are the start of each array, the int64 value of each bound axis, and then, if it
// checks, a FailureSlot and the epoch.
struct Launch {
  std::string kernel;
  Grid grid;
  std::vector<std::pair<Storage, std::size_t>> arrays;  // With their slots.
  Axes bound;
  bool checks;
};

// The nests of a program for a GPU, as CUDA C.
struct Module {
  std::string source;
  std::unordered_map<const Nest*, std::vector<Launch>> launches;
  std::size_t local_bytes = 0;  // The Local storage holds the parts of a reduction from one launch to the next.
};

Module print_module(const Program& program);

}  // namespace lamina::detail::compiler::cuda_c
