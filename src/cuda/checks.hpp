#pragma once

#include "src/cuda/kernels.hpp"
#include "src/primitives/failed_check.hpp"

// Who gets the error of a check that fails on a GPU. The thread that queued it goes on where the CPU would have thrown,
// so all that it computes there until it gets the error is spoilt, and so is all that any thread computes from that.
namespace lamina::detail::gpu {

// Queues a check that compiled code has already found to fail.
void queue_failure(Device device, FailedCheck failure);

// Notes that this thread has queued work that writes to `result` and reads the operands.
void note_written(const Tensor& result, const Inputs& operands);

// Whether x is spoilt by a check other than those whose error this thread has yet to get. It waits for another
// thread's checks, if it must.
bool is_spoilt(const Tensor& x);

// Each of these waits for the checks in question, and throws the error of the first that failed. They are:
// this thread's,
void raise_own_failure();
// those and the ones that x rests on,
void raise_failure_behind(const Tensor& x);
// and those of threads that have ended, whose error nobody has got.
void raise_abandoned_failure();

}  // namespace lamina::detail::gpu
