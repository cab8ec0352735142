#pragma once

#include <atomic>
#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "transforms/kernel/binding.hpp"

namespace lamina::detail {

// What a Workspace holds, and the run that uses it.
class KernelMemory {
 public:
  KernelMemory(std::shared_ptr<const CompiledKernel> kernel, int threads);
  KernelMemory(const KernelMemory&) = delete;
  KernelMemory& operator=(const KernelMemory&) = delete;
  ~KernelMemory();

  bool serves(const CompiledKernel& kernel) const { return kernel_.get() == &kernel; }
  int threads() const { return threads_; }

  // What the user's external functions throw comes out of here in any case.
  bool run(std::span<const InputBuffer> inputs, std::span<const OutputBuffer> outputs, OnError on_error);

 private:
  // What one thread needs to run tiles.
  struct Worker {
    void** arrays;  // The inputs and then the outputs, as the code is to see them.
    std::byte* staging;
    std::byte* scratch;
    std::int64_t failed_at = 0;  // The first example of the tile that failed, or the number of examples.
  };

  const Worker& run_batch();  // Gives the worker with the first failure, if there is one.
  void run_tiles(Worker& worker, std::int64_t first_tile, std::int64_t last_tile, int threads) const;
  bool run_tile(const Worker& worker, std::int64_t first, std::int64_t count, int threads) const;
  [[noreturn]] void throw_first_failure(const Worker& worker) const;

  std::shared_ptr<const CompiledKernel> kernel_;
  int threads_;
  Binding binding_;
  std::vector<std::size_t> staged_at_;  // For each input and output, where in a worker's staging its tile goes.
  std::vector<Worker> workers_;
  std::size_t bytes_ = 0;
  std::byte* memory_ = nullptr;
  std::atomic<bool> is_running_ = false;
};

}  // namespace lamina::detail
