#pragma once

#include <cstddef>
#include <string>

#include "src/dispatch/bind.hpp"
#include "src/dispatch/executor.hpp"

namespace lamina::detail {

enum class OnError : std::uint8_t { Throw, ReturnFalse };

// A graph that is ready to run on concrete data. This class runs it op by op, and NativeProgram and GpuProgram as
// compiled code. Several threads may run it at once, each with its own workspace.
class Executable {
 public:
  enum class Purpose : std::uint8_t {
    Tensors,  // For operator(), whose outputs are the library's own.
    Buffers,  // For run.
    Profile   // For report, with a clock read after each step.
  };

  explicit Executable(GraphPtr graph) : graph_(std::move(graph)), executor_(*graph_) {}
  Executable(const Executable&) = delete;
  Executable& operator=(const Executable&) = delete;
  virtual ~Executable() = default;

  const Graph& graph() const { return *graph_; }

  virtual TensorList operator()(const Inputs& inputs) const { return executor_(inputs, bind_step); }

  // The rest is for a graph on the CPU.
  virtual bool is_native() const { return false; }
  // Whether more than one worker would help.
  virtual bool is_parallel() const { return false; }
  virtual std::size_t workspace_bytes(int /*workers*/) const { return 0; }

  // The arrays are row-major, and no output overlaps another array. The workspace is aligned to 64 bytes. Machine code
  // allocates only to throw, so it can return false for a failed check instead. Eager kernels may allocate and throw.
  virtual bool run(const void* const* inputs, void* const* outputs, std::byte* workspace, int workers,
                   OnError on_error) const;

  // The steps, one on a line. Given inputs, the purpose must be Profile, and each compiled step has its time.
  virtual std::string report(const Inputs* inputs) const;

 private:
  GraphPtr graph_;
  Executor executor_;
};

}  // namespace lamina::detail
