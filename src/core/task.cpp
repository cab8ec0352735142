#include "src/core/task.hpp"

#include <unistd.h>

#include <iostream>
#include <utility>

#include "src/core/fail.hpp"

namespace lamina {
namespace {

constexpr double seconds_between_reports = 0.1, seconds_worth_showing = 0.25;

constinit thread_local const std::function<void(const Progress&)>* progress_listener = nullptr;

}  // namespace

void show_progress(const Progress& progress) {
  const bool is_done = progress.done == progress.total;
  const bool is_terminal = isatty(STDERR_FILENO) != 0;
  if (progress.seconds < seconds_worth_showing || !(is_done || is_terminal)) return;
  std::cerr << detail::text("{}{}: {}%, {:.1f} s{}", is_terminal ? "\r" : "", progress.task,
                            is_done ? 100 : 100 * progress.done / progress.total, progress.seconds,
                            is_done ? "\n" : "");
}

ProgressReporter::ProgressReporter(std::function<void(const Progress&)> report)
    : report_(std::move(report)), outer_(std::exchange(progress_listener, report_ ? &report_ : nullptr)) {}

ProgressReporter::~ProgressReporter() { progress_listener = outer_; }

namespace detail {

Task::Task(std::string_view name, std::int64_t total) : report_(progress_listener), progress_{name, 0, total} {
  if (report_ == nullptr) return;
  start_ = std::chrono::steady_clock::now();
  {
    const ScopedValue not_again(progress_listener, nullptr);
    (*report_)(progress_);
  }
  progress_listener = nullptr;
}

Task::~Task() { progress_listener = report_; }

void Task::report_now_and_then(std::int64_t steps) {
  if (steps == 0) return;
  progress_.done += steps;
  const double seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  if (progress_.done < progress_.total && seconds < progress_.seconds + seconds_between_reports) return;
  progress_.seconds = seconds;
  (*report_)(progress_);
}

}  // namespace detail
}  // namespace lamina
