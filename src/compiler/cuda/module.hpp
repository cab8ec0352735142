#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "src/compiler/cuda/grid.hpp"
#include "src/compiler/ir/program.hpp"

namespace lamina::detail::compiler::cuda_c {

// One run of a kernel. Its arguments are the start of each array, and then the int64 value of each bound axis.
struct Launch {
  std::string kernel;
  Grid grid;
  std::vector<std::pair<Storage, std::size_t>> arrays;  // With their slots.
  Axes bound;
};

// The nests of a program for a GPU, as CUDA C.
struct Module {
  std::string source;
  std::unordered_map<const Nest*, std::vector<Launch>> launches;
  std::size_t local_bytes = 0;  // The Local storage holds the parts of a reduction from one launch to the next.
};

Module print_module(const Program& program);

}  // namespace lamina::detail::compiler::cuda_c
