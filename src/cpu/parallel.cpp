#include "src/cpu/parallel.hpp"

#include <omp.h>
#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <exception>

#include "src/core/fail.hpp"
#include "src/core/memory.hpp"

namespace lamina {
namespace {

constexpr int max_threads = 4096;

std::atomic<int>& thread_count() {
  static std::atomic<int> count = omp_get_max_threads();
  return count;
}

constinit thread_local int team = 1;  // The size of this thread's last one.

// The child of a fork would wait for ever for this thread's team, so the team ends first. Both sides start a new one.
void end_team() {
  if (omp_in_parallel() == 0 && omp_pause_resource_all(omp_pause_soft) == 0) team = 1;
}
[[maybe_unused]] const int team_ends_before_fork = pthread_atfork(end_team, nullptr, nullptr);

// OpenMP keeps the threads of its last team, and ends the process if it cannot start more. So a team grows only if
// there is room for their stacks.
int team_that_fits(int wanted) {
  if (wanted > team) {
    pthread_attr_t defaults;
    std::size_t stack_bytes = 0;
    pthread_attr_init(&defaults);
    pthread_attr_getstacksize(&defaults, &stack_bytes);
    pthread_attr_destroy(&defaults);
    if (!detail::has_room_for((wanted - team + 1) * stack_bytes)) return team;
  }
  return team = wanted;
}

}  // namespace

int num_threads() { return thread_count().load(std::memory_order_relaxed); }

void set_num_threads(int count) {
  const detail::ErrorContext context("set_num_threads");
  if (count < 1 || count > max_threads)
    detail::fail<ValueError>("the count must be from 1 to {}, got {}", max_threads, count);
  thread_count().store(count, std::memory_order_relaxed);
}

void detail::host::run_on_threads(std::int64_t count, std::int64_t total_cost, RangeBody body) {
  const auto wanted =
      static_cast<int>(std::min({std::int64_t{num_threads()}, count, total_cost / (parallel_threshold / 2)}));
  const int parts = wanted <= 1 || omp_in_parallel() != 0 ? 1 : team_that_fits(wanted);
  if (parts == 1) return body(0, count);

  const char* const op = current_op;
  std::exception_ptr error;
#pragma omp parallel for num_threads(parts) schedule(static, 1)
  for (int part = 0; part < parts; ++part) {
    try {
      const ErrorContext context(op);
      const ScopedValue holding(errors_are_held, true);
      body(count * part / parts, count * (part + 1) / parts);
    } catch (...) {
#pragma omp critical(lamina_parallel_error)
      error = std::current_exception();
    }
  }
  if (error) announce_and_rethrow(error);
}

}  // namespace lamina
