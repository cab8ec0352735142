#include "src/cuda/checks.hpp"

#include <list>
#include <mutex>

#include "src/core/dense.hpp"
#include "src/cuda/allocations.hpp"
#include "src/cuda/check_queue.hpp"

namespace lamina::detail::gpu {
namespace {

struct DeviceQueue {
  Device device;
  std::shared_ptr<CheckQueue> queue;
};
using DeviceQueues = std::list<DeviceQueue>;

// The queues of threads that have ended.
struct AbandonedQueues {
  // Afterwards each holds an error that nobody has got. The mutex is held.
  void drop_the_finished() {
    queues.remove_if([](const DeviceQueue& one) { return one.queue->was_raised() || !one.queue->has_failed(); });
  }

  std::mutex mutex;
  DeviceQueues queues;
};

// Never destroyed, since CUDA may end first.
AbandonedQueues& abandoned() {
  static AbandonedQueues& all = *new AbandonedQueues();
  return all;
}

// A plain pointer, since the destructors of static objects still read it. It is null before the first check.
constinit thread_local DeviceQueues* own_queues = nullptr;

struct AbandonAtThreadEnd {
  ~AbandonAtThreadEnd() {
    const std::unique_ptr<DeviceQueues> own(std::exchange(own_queues, nullptr));
    const std::scoped_lock lock(abandoned().mutex);
    abandoned().queues.splice(abandoned().queues.end(), *own);
  }
};

std::shared_ptr<CheckQueue> own_queue_on(Device device) {
  if (own_queues == nullptr) return nullptr;
  const auto found = std::ranges::find(*own_queues, device, &DeviceQueue::device);
  return found != own_queues->end() ? found->queue : nullptr;
}

std::shared_ptr<CheckQueue> open_queue_on(Device device) {
  if (std::shared_ptr<CheckQueue> own = own_queue_on(device)) return own;
  if (own_queues == nullptr) {
    const std::scoped_lock lock(abandoned().mutex);
    abandoned().drop_the_finished();  // So threads that come and go leave nothing behind.
    own_queues = new DeviceQueues();
    thread_local const AbandonAtThreadEnd at_end;
  }
  return own_queues->emplace_back(DeviceQueue{device, std::make_shared<CheckQueue>()}).queue;
}

}  // namespace

// It only queues the check, unless an operand is spoilt by an earlier one: that is then the error.
TensorList kernel(const Check& op, const Inputs& inputs) {
  const Dense& ok = dense(inputs[0]);
  if (ok.numel == 0 || (ok.is_splat && *ok.elements<bool>())) return {};
  for (const Tensor& input : inputs)
    if (is_spoilt(input)) raise_failure_behind(input);
  open_queue_on(ok.type.device)->push(op, inputs);
  return {};
}

void queue_failure(Device device, FailedCheck failure) { open_queue_on(device)->push(std::move(failure)); }

// An operand's premise either fails, or holds, or is part of this thread's own. So one premise is always enough.
void note_written(const Tensor& result, const Inputs& operands) {
  for (const Tensor& operand : operands)
    if (is_spoilt(operand)) return set_premise(result, premise_of(operand));
  const std::shared_ptr<CheckQueue> own = own_queue_on(result.device());
  if (const std::int64_t count = own ? own->unproven() : 0; count > 0) set_premise(result, {own, count});
}

bool is_spoilt(const Tensor& x) {
  const Premise premise = premise_of(x);
  return premise.queue && premise.queue != own_queue_on(x.device()) && premise.queue->has_failed(premise.count);
}

void raise_own_failure() {
  if (own_queues == nullptr) return;
  const auto failed = std::ranges::find_if(*own_queues, [](const DeviceQueue& own) { return own.queue->has_failed(); });
  if (failed == own_queues->end()) return;
  const std::shared_ptr<CheckQueue> queue = failed->queue;
  own_queues->erase(failed);  // The thread starts afresh.
  queue->raise_failure();
}

void raise_failure_behind(const Tensor& x) {
  raise_own_failure();
  if (is_spoilt(x)) premise_of(x).queue->raise_failure();
}

void raise_abandoned_failure() {
  const std::scoped_lock lock(abandoned().mutex);
  abandoned().drop_the_finished();
  if (!abandoned().queues.empty()) abandoned().queues.front().queue->raise_failure();
}

}  // namespace lamina::detail::gpu
