#include "src/cpu/parallel.hpp"

#include <omp.h>

#include <algorithm>
#include <atomic>
#include <exception>

#include "src/core/fail.hpp"

namespace lamina {
namespace {

constexpr int max_threads = 4096;

std::atomic<int>& thread_count() {
  static std::atomic<int> count = omp_get_max_threads();
  return count;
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
  const auto parts =
      static_cast<int>(std::min({std::int64_t{num_threads()}, count, total_cost / (parallel_threshold / 2)}));
  if (parts <= 1 || omp_in_parallel() != 0) return body(0, count);

  std::exception_ptr error;
#pragma omp parallel for num_threads(parts) schedule(static, 1)
  for (int part = 0; part < parts; ++part) {
    try {
      body(count * part / parts, count * (part + 1) / parts);
    } catch (...) {
#pragma omp critical(lamina_parallel_error)
      error = std::current_exception();
    }
  }
  if (error) std::rethrow_exception(error);
}

}  // namespace lamina
