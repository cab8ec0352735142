// The threads of a block are fibres that run from one barrier to the next. Launches alternate between taking threads
// forwards and backwards, so a missing barrier gives a wrong result.
#include <dlfcn.h>
#include <ucontext.h>

#include <array>
#include <memory>

#include "tests/cuda/stand_in/accesses.hpp"
#include "tests/cuda/stand_in/stand_in.hpp"

namespace stand_in {
namespace {

constexpr std::size_t stack_bytes = 1 << 20;

struct Fibre {
  ucontext_t state;
  std::unique_ptr<char[]> stack;
  bool has_ended;
};

struct Block {
  const HostKernel* kernel;
  const char* arguments;
  ThreadContext context;
  ucontext_t scheduler;
  std::array<Fibre, 1024> fibres;
} block;

// The C library's own, since AddressSanitizer's clears the shadow of a whole stack each time.
void switch_to(ucontext_t& from, const ucontext_t& to) {
  static const auto swap =
      reinterpret_cast<decltype(&swapcontext)>(dlsym(dlopen("libc.so.6", RTLD_NOW), "swapcontext"));
  swap(&from, &to);
}

void run_thread() { block.kernel->run(&block.context, block.arguments); }

void resume(unsigned thread, bool starts) {
  Fibre& fibre = block.fibres[thread];
  if (starts) {
    if (!fibre.stack) fibre.stack = std::make_unique_for_overwrite<char[]>(stack_bytes);
    getcontext(&fibre.state);
    fibre.state.uc_stack = {.ss_sp = fibre.stack.get(), .ss_flags = 0, .ss_size = stack_bytes};
    fibre.state.uc_link = &block.scheduler;
    fibre.has_ended = false;
    const auto body = [] {
      run_thread();
      block.fibres[block.context.thread.x].has_ended = true;
    };
    makecontext(&fibre.state, body, 0);
  }
  block.context.thread.x = thread;
  accesses::start_turn(fibre.stack.get() + stack_bytes);
  switch_to(block.scheduler, fibre.state);
  accesses::end_turn();
}

// For a kernel with no barriers, which needs no fibres.
void run_to_end(unsigned thread) {
  block.context.thread.x = thread;
  accesses::start_turn(__builtin_frame_address(0));
  run_thread();
  accesses::end_turn();
}

void run_block(unsigned threads, bool backwards) {
  constexpr const char* rule = "all the threads of a block reach the same barriers";
  const auto thread = [&](unsigned turn) { return backwards ? threads - 1 - turn : turn; };
  const Fibre& first = block.fibres[thread(0)];
  block.context.barrier = [] { switch_to(block.fibres[block.context.thread.x].state, block.scheduler); };
  accesses::start_block();
  resume(thread(0), true);
  if (first.has_ended) {
    block.context.barrier = [] { require(false, rule); };
    for (unsigned turn = 1; turn < threads; ++turn) run_to_end(thread(turn));
    return;
  }
  for (bool starts = true;; starts = false) {
    for (unsigned turn = 1; turn < threads; ++turn) {
      resume(thread(turn), starts);
      if (block.fibres[thread(turn)].has_ended != first.has_ended) require(false, rule);
    }
    if (first.has_ended) return;
    accesses::pass_barrier();
    resume(thread(0), false);
  }
}

}  // namespace

void run_grid(const HostKernel& kernel, unsigned blocks, unsigned threads, const char* arguments) {
  static unsigned launches = 0;
  const bool backwards = ++launches % 2 == 0;
  // lamina's kernels claim to be right on any number of blocks, which matters past the most that it asks for.
  if (launches % 3 == 0) blocks = (blocks + 2) / 3;
  block.kernel = &kernel;
  block.arguments = arguments;
  block.context.block_size.x = threads;
  block.context.grid_size.x = blocks;
  std::size_t argument_bytes = 0;
  for (unsigned i = 0; i < kernel.parameter_count; ++i) argument_bytes += kernel.parameters[i].bytes;
  accesses::start_launch(kernel, block.context, {arguments, argument_bytes});
  for (unsigned turn = 0; turn < blocks; ++turn) {
    block.context.block.x = backwards ? blocks - 1 - turn : turn;
    run_block(threads, backwards);
  }
}

}  // namespace stand_in
