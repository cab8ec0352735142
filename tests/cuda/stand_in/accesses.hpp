#pragma once

#include <cstddef>
#include <span>

#include "tests/cuda/stand_in/thread_context.hpp"

// Checks every access of a running kernel: for bounds, alignment and races in global memory. The grid says who runs.
namespace stand_in::accesses {

// Besides global memory, a kernel may touch its stack, its own library, the context and the arguments.
void start_launch(const HostKernel& kernel, const ThreadContext& context, std::span<const char> arguments);
void start_block();
void pass_barrier();

// A turn is what the context's thread does up to its next barrier, or its end.
void start_turn(const void* stack_top);
void end_turn();

}  // namespace stand_in::accesses
