#pragma once

#include <atomic>
#include <cstddef>
#include <exception>
#include <memory>
#include <span>
#include <vector>

#include "src/runtime/kernel/binding.hpp"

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

  // What eager kernels and the user's external functions throw comes out of here in any case.
  bool run(std::span<const InputBuffer> inputs, std::span<const OutputBuffer> outputs, OnError on_error);

 private:
  // What one thread needs to run tiles.
  struct Worker {
    void** arrays;  // The inputs and then the outputs, as the code is to see them. The prologue's outputs come before.
    std::byte* staging;
    std::byte* scratch;
    bool has_failed = false;
    std::exception_ptr error{};
  };

  bool run_batch(OnError on_error);
  bool run_prologue(OnError on_error) const;
  bool run_tiles(const Worker& worker, std::int64_t first_tile, std::int64_t last_tile, int threads,
                 OnError on_error) const;
  bool run_in_order(const Worker& worker, std::int64_t first, std::int64_t count, int threads, OnError on_error) const;
  bool run_tile(const Worker& worker, std::int64_t first, std::int64_t count, int threads, OnError on_error) const;

  std::shared_ptr<const CompiledKernel> kernel_;
  int threads_;
  Binding binding_;
  std::vector<std::size_t> staged_at_;  // For each input and output, where in a worker's staging its tile goes.
  std::size_t hoisted_ = 0;             // How many outputs the prologue has.
  std::vector<Worker> workers_;
  std::size_t bytes_ = 0;
  std::byte* memory_ = nullptr;
  std::atomic<bool> is_running_ = false;
};

}  // namespace lamina::detail
