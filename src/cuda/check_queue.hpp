#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <optional>
#include <vector>

#include "src/core/inputs.hpp"
#include "src/primitives/failed_check.hpp"

namespace lamina::detail::gpu {

// Checks on one GPU, in order, up to the first that fails. One thread adds to them, and any may ask how they went.
class CheckQueue {
 public:
  void push(const Check& op, const Inputs& inputs);
  void push(FailedCheck failure);

  // How many have been pushed, if any of them has failed or still may, and otherwise 0. It does not wait.
  std::int64_t unproven() const;

  // Whether one of the first `count` has failed. It waits for the GPU if that is not yet known.
  bool has_failed(std::int64_t count = INT64_MAX);

  // Throws the error of the one that failed.
  [[noreturn]] void raise_failure();
  bool was_raised() const { return was_raised_; }

 private:
  // Waits for those that are queued. The mutex is held.
  void settle();

  mutable std::mutex mutex_;
  Tensor slot_;
  std::int64_t passed_ = 0;
  std::vector<TypedCheck> queued_;      // These follow the ones that passed,
  std::optional<FailedCheck> failure_;  // or else this does.
  std::atomic<bool> was_raised_ = false;
};

}  // namespace lamina::detail::gpu
