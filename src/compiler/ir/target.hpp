#pragma once

#include <cmath>
#include <cstdint>

#include "lamina/tensor.hpp"

namespace lamina::detail::compiler {

// The data caches of one core, in bytes. The defaults are small for a current x86-64 processor, and so safe.
struct Caches {
  std::int64_t first_level = 32 << 10;
  std::int64_t second_level = 512 << 10;
  std::int64_t last_level = 8 << 20;  // What a program can count on, of a cache that other cores use too.
};

// Those of this processor, as far as the system tells.
Caches host_caches();

// What a program will run on.
struct Target {
  std::int64_t vector_bytes = 0;  // 0 for scalar code.
  // Whether the eager kernels are at hand. Without them there is no Product, and a Call only for what has no other
  // form.
  bool has_library = false;
  bool outputs_are_aligned = false;  // To 64 bytes.
  bool may_allocate = false;         // As a Call does.
  // For a GPU, where each nest is a launch and there are no tiles: what copies a constant to the CPU.
  Tensor (*download)(const Tensor&) = nullptr;
  Caches caches{};
  std::int64_t vector_registers = 16;  // That the passes count on. AVX-512 has 32, and the others are slack for LLVM.
  // How much code may go to LLVM, in the units of compile_cost_of. The rest is interpreted.
  double compile_budget = INFINITY;

  bool is_gpu() const { return download != nullptr; }
};

}  // namespace lamina::detail::compiler
