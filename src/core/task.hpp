#pragma once

#include <chrono>

#include "lamina/progress.hpp"

namespace lamina::detail {

// Work that may be long, for the thread's ProgressReporter. A task inside another says nothing.
class Task {
 public:
  Task(std::string_view name, std::int64_t total);
  Task(const Task&) = delete;
  Task& operator=(const Task&) = delete;
  ~Task();

  void advance(std::int64_t steps = 1) {
    if (report_ != nullptr) report_now_and_then(steps);
  }
  void finish() { advance(progress_.total - progress_.done); }

 private:
  void report_now_and_then(std::int64_t steps);

  const std::function<void(const Progress&)>* report_;
  Progress progress_;
  std::chrono::steady_clock::time_point start_;
};

}  // namespace lamina::detail
