#pragma once

#include <vector>

#include "src/compiler/cuda/text.hpp"
#include "src/compiler/ir/program.hpp"
#include "src/core/lists.hpp"

namespace lamina::detail::compiler::cuda_c {

// Sweeps for one example, as a thread runs them: with its carries in registers, and its rows on stacks in memory.
struct ThreadSweeps {
  // The program takes the operands that a step reads, and gives those that it writes.
  struct Body {
    Program program;
    Flags reads, writes;
  };

  // Whether a sweep changes this carry, or leaves this row for a later one.
  bool is_written(std::size_t operand) const;

  TypeList operands;  // The carries, the rows and the invariants.
  Flags is_batched;   // Such an operand has one example after another.
  std::size_t carries, rows;
  std::vector<Body> bodies;
};

// Its arguments are a pointer to each operand; one to the result of each batched carry and to the stack of each row, if
// those are written; and the constants of each program. Then come three int64: the examples, the most steps that any
// takes, and a number of threads that the grid does not exceed. A stack is [steps, the row's elements, those threads].
KernelText print_sweeps(const ThreadSweeps& sweeps);

}  // namespace lamina::detail::compiler::cuda_c
