#pragma once

#include <cstdint>
#include <string_view>

#include "src/cpu/simd/isa.hpp"

namespace lamina::detail::host {

// What machine code for an instruction set takes for granted.
struct Processor {
  std::string_view name;      // In a saved kernel.
  std::string_view features;  // As LLVM names them.
  std::int64_t vector_bytes;
  bool has_fused_multiply_add;
};

// The set is at most best_isa().
const Processor& processor_of(Isa isa);

}  // namespace lamina::detail::host
