#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "tests/cuda/stand_in/thread_context.hpp"

// NVIDIA's libraries on the host, stricter than the real ones. The host faults on a device pointer, fresh memory holds
// NaN, and nothing runs until the stream is waited for.
namespace stand_in {

// Ends the process if the caller has broken one of CUDA's rules.
void require(bool holds, const std::string& rule);

inline constexpr int device_count = 2;

// That of the thread's context. As in the real runtime, a thread that has none gets one on GPU 0.
int current_device();

// Counts as a launch. The stream's device must be the current one.
void enqueue(cudaStream_t stream, std::function<void()> work);
// What a call would have queued. Each copy of it runs once.
std::function<void()> work_of(const std::function<void(cudaStream_t)>& queue_one);

// Where these bytes of a live allocation really are. Only queued work may ask.
void* resolve(const void* device_pointer, std::size_t bytes);
template <class T>
T* resolve_array(const T* device_pointer, std::size_t count) {
  return static_cast<T*>(resolve(device_pointer, count * sizeof(T)));
}

// The live allocation that starts nearest before this resolved address, if there is one. Only queued work may ask.
std::span<const char> allocation_around(const void* address);

// A shared library whose accesses are checked, as a handle of dlopen.
void* build_for_host(const std::string& source);
void run_grid(const HostKernel& kernel, unsigned blocks, unsigned threads, const char* arguments);

}  // namespace stand_in
