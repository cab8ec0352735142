#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>

#include "src/compiler/ir/check_ranks.hpp"

namespace lamina::detail::compiler {

// The memory of one run.
struct Frame {
  const void* const* inputs;
  void* const* outputs;
  std::byte* shared;
};

// The first failure that a worker has met. It is the cache line in front of the worker's local memory.
struct alignas(64) WorkerFailure {
  std::int64_t rank = no_failure;
  std::array<std::uint64_t, max_checked_values> words{};
};

// Runs some steps, and returns 0 unless a Call has asked to stop. `bound` has the values of the enclosing loops' axes,
// and `first` and `last` are a worker's part of a tiled axis.
using StepsFunction = std::int32_t (*)(Frame* frame, std::byte* local, const std::int64_t* bound, std::int64_t first,
                                       std::int64_t last);

// UndefinedBehaviorSanitizer would look for the function's type in front of it, where there may be no memory.
__attribute__((no_sanitize("undefined"))) inline std::int32_t run_steps(StepsFunction steps, Frame* frame,
                                                                        std::byte* local, const std::int64_t* bound,
                                                                        std::int64_t first, std::int64_t last) {
  return steps(frame, local, bound, first, last);
}

// What machine code calls.
struct Runtime {
  std::int64_t vector_bytes, vector_registers;
  const CheckRanks& ranks;
  // For a library function: one that takes and gives whole vectors of that size.
  std::function<const void*(const Instruction&)> vector_function;
  const void* (*vector_sine_and_cosine)(DType dtype);  // Returns the one, and stores the other at its second argument.
  // Gives the `plan` for multiply, whose a, b and c are at the start of the product's axes, or of the tile.
  std::function<const void*(const Product&, const Tiles*)> plan_product;
  void (*multiply)(const void* plan, const void* a, const void* b, void* c, std::int64_t tile_size, std::byte* local);
  // Gives the `plan` for interpret, which runs these neighbouring nests. Its other arguments are a StepsFunction's.
  std::function<const void*(std::span<const Step>, const Tiles*, const Axes& bound)> plan_interpreted;
  void (*interpret)(const void* plan, Frame* frame, std::byte* local, const std::int64_t* bound, std::int64_t first,
                    std::int64_t last);
  std::int32_t (*call)(Frame* frame, const Call* call);
  void (*run_tiles)(Frame* frame, const Tiles* tiles, StepsFunction work, StepsFunction finish,
                    const std::int64_t* bound);
  void (*after_step)(Frame* frame, const Step* step);  // Or null.
};

struct MachineCode {
  StepsFunction entry;
  std::shared_ptr<const void> memory;
};

// Only a build with LLVM defines these. No code can be generated once the process has begun to exit.
bool can_generate_machine_code();
// The code points into the program, which must outlive it.
MachineCode generate_machine_code(const Program& program, const Runtime& runtime);

}  // namespace lamina::detail::compiler
