#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

namespace lamina {

// How far a task has got. Its last report has done == total.
struct Progress {
  std::string_view task;  // "finding the pattern", "colouring", "optimising" or "making machine code".
  std::int64_t done = 0, total = 0;
  double seconds = 0;  // Since the task began.
};

// Writes a line to standard error for each task that takes more than a quarter of a second, and keeps it up to date on
// a terminal.
void show_progress(const Progress& progress);

// While it lives, this thread's compiles and sparsity searches report to the function: at their start and their end,
// and about ten times a second in between. If the function throws, the work is given up, and the exception comes out of
// it.
class ProgressReporter {
 public:
  explicit ProgressReporter(std::function<void(const Progress&)> report = show_progress);
  ProgressReporter(const ProgressReporter&) = delete;
  ProgressReporter& operator=(const ProgressReporter&) = delete;
  ~ProgressReporter();

 private:
  std::function<void(const Progress&)> report_;
  const std::function<void(const Progress&)>* outer_;
};

}  // namespace lamina
