#include "src/core/fork.hpp"

#include <pthread.h>

#include "src/core/buffer_pool.hpp"

namespace lamina::detail {
namespace {

// A delay read-locks it, and fork write-locks it. It prefers the writer, or busy threads could starve fork.
constexpr pthread_rwlock_t open_gate = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
constinit pthread_rwlock_t gate = open_gate;
constinit thread_local int own_delays = 0;

// The pool goes last, since what fork waits for may need a buffer.
void before_fork() {
  pthread_rwlock_wrlock(&gate);
  buffer_pool_mutex().lock();
}

void after_fork_in_parent() {
  buffer_pool_mutex().unlock();
  pthread_rwlock_unlock(&gate);
}

void after_fork_in_child() {
  buffer_pool_mutex().unlock();
  gate = open_gate;
}

[[maybe_unused]] const int fork_handlers = pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);

}  // namespace

void ForkDelay::begin() {
  if (own_delays++ == 0) pthread_rwlock_rdlock(&gate);
}

void ForkDelay::end() {
  if (--own_delays == 0) pthread_rwlock_unlock(&gate);
}

}  // namespace lamina::detail
