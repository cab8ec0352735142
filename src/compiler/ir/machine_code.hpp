#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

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

// An address that machine code gets when it is loaded. A step is named by its position in steps_in_order.
struct Import {
  enum class Kind : std::uint8_t {
    Constant,         // (slot)
    Step,             // (step)
    ProductPlan,      // (step)
    InterpreterPlan,  // (first step, count, the axes that enclosing loops bind...)
    // void(product plan, a, b, c, tile size, local), with a, b and c at the start of the product's axes or of the tile
    Multiply,
    Interpret,       // void(interpreter plan, the arguments of a StepsFunction...)
    Call,            // int32(frame, step), which is not 0 to stop
    RunTiles,        // void(frame, step, the StepsFunctions for the work and the finish, bound)
    AfterStep,       // void(frame, step)
    UnaryFunction,   // (function, dtype), on whole vectors
    BinaryFunction,  // Likewise.
    SineAndCosine,   // (dtype). It returns the one, and stores the other at its second argument.
    Library          // A function of the C library, where the processor lacks an instruction.
  };

  Kind kind;
  IntList arguments{};
  std::string name{};  // Of a Library function.
};

// It holds no address, and so runs in any process, from the start of a page.
struct MachineCode {
  std::string image;  // It starts with room for the address of each import.
  std::size_t entry = 0;
  std::vector<Import> imports;
};

// All that machine code depends on besides its program, and the releases of lamina and LLVM.
struct CodeOptions {
  std::string features;
  std::int64_t vector_bytes, vector_registers;
  bool times_steps;
};

// The only symbol that the library looks up in the module which links LLVM.
extern "C" void lamina_generate_machine_code(const Program& program, const CodeOptions& options, MachineCode& code);

}  // namespace lamina::detail::compiler
