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
  std::int64_t rank;  // See CheckRanks.
  std::int64_t
      is_open;  // A step of a loop in which a check fails sets it to 0, so that no later step's failure counts.
  std::int64_t lock;
  std::array<std::uint64_t, max_checked_values> words;
};

// One run of a kernel. Its arguments are the start of each array, then the positions if it needs them, and then a
// FailureSlot if it checks. The positions are an int64 for each axis, of which those of the loops under way are set.
struct Launch {
  std::string kernel;
  Grid grid;
  std::vector<std::pair<Storage, std::size_t>> arrays;  // With their slots.
  bool needs_positions, checks;
};

// The kernel that decides a Branch, or that moves a Loop to its first or next step. After the arguments of any launch
// it takes the condition of a CUDA graph, and an int64 that says whether the loop starts.
struct Control {
  Launch launch;
  // Whether the whole step is a graph, and the kernel sets that condition. Otherwise the host takes the step, and the
  // position of a loop that has ended is -1. A Branch then has no Control.
  bool is_replayed;
};

// The steps of a program for a GPU, as CUDA C.
struct Module {
  std::string source;
  std::unordered_map<const Nest*, std::vector<Launch>> launches;
  std::unordered_map<const Step*, Control> controls;
  std::size_t local_bytes = 0;  // The Local storage holds the parts of a reduction from one launch to the next.
};

Module print_module(const Program& program);

}  // namespace lamina::detail::compiler::cuda_c
