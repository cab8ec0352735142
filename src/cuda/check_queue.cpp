// A check never traps, which would leave the GPU unusable. It writes to an error slot that the host reads later.
#include "src/cuda/check_queue.hpp"

#include "src/cuda/devices.hpp"
#include "src/cuda/launch.hpp"
#include "src/cuda/shape.hpp"

namespace lamina::detail::gpu {
namespace {

constexpr std::string_view check_code =
#include "cuda/elementwise_check.inc"
    ;

// The slot's first word is the lowest of (number of the check << element_bits) + element, as in elementwise_check.cuh.
constexpr int element_bits = 48;
static_assert(max_numel <= std::int64_t{1} << element_bits);
constexpr std::int64_t no_failure = INT64_MAX;
constexpr std::size_t max_queued = 4096;

}  // namespace

void CheckQueue::push(const Check& op, const Inputs& inputs) {
  const std::scoped_lock lock(mutex_);
  const bool has_room = slot_.defined() && slot_.numel() >= std::ssize(inputs);
  if (!has_room || queued_.size() == max_queued) settle();
  if (failure_) return;
  if (!has_room) slot_ = filled_memory({{inputs.size() + 4}, int64, inputs[0].device()}, no_failure);
  const std::int64_t number = std::ssize(queued_);
  std::vector<DType>& dtypes = queued_.emplace_back(TypedCheck{op, inputs[0].shape()}).dtypes;
  for (std::size_t i = 1; i < inputs.size(); ++i) dtypes.push_back(inputs[i].dtype());

  const Argument slot = Argument::pointer(slot_);
  launch(check_code, "find_failure", grid_for(inputs[0].numel()), {slot, number, inputs[0], inputs[0].numel()});
  for (std::int64_t i = 1; i < std::ssize(inputs); ++i)
    launch(check_code, "keep_failing_value", grid_for(1), {slot, number, i, inputs[i]});
}

void CheckQueue::push(FailedCheck failure) {
  const std::scoped_lock lock(mutex_);
  settle();
  if (!failure_) failure_ = std::move(failure);
}

std::int64_t CheckQueue::unproven() const {
  const std::scoped_lock lock(mutex_);
  if (failure_) return passed_ + 1;
  return queued_.empty() ? 0 : passed_ + std::ssize(queued_);
}

bool CheckQueue::has_failed(std::int64_t count) {
  const std::scoped_lock lock(mutex_);
  if (count > passed_) settle();
  return count > passed_ && failure_;
}

void CheckQueue::raise_failure() {
  was_raised_ = true;
  raise(*failure_);
}

void CheckQueue::settle() {
  if (queued_.empty()) return;
  std::vector<std::int64_t> words(slot_.numel());
  driver_of(slot_.device()).download(words.data(), dense(slot_).data, std::span(words).size_bytes());
  const std::int64_t passing = words[0] == no_failure ? std::ssize(queued_) : words[0] >> element_bits;
  if (words[0] != no_failure) {
    failure_ = {queued_[passing], words[0] - (passing << element_bits), {words.begin() + 1, words.end()}};
    slot_ = Tensor();
  }
  passed_ += passing;
  queued_ = {};
}

}  // namespace lamina::detail::gpu
