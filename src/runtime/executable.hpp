#pragma once

#include <cstddef>
#include <memory>
#include <string>

#include "src/core/inputs.hpp"
#include "src/graph/graph.hpp"

namespace lamina::detail {

// A graph that is ready to run on concrete data: as machine code, or on the executor if the library has no LLVM or the
// process is exiting. Several threads may run it at once, each with its own workspace.
class Executable {
 public:
  enum class Purpose : std::uint8_t {
    Tensors,  // For operator(), whose outputs are the library's own.
    Buffers,  // For run.
    Profile   // For report, with a clock read after each step.
  };

  Executable(GraphPtr graph, Purpose purpose);
  Executable(const Executable&) = delete;
  Executable& operator=(const Executable&) = delete;
  ~Executable();

  static bool can_be_native();
  bool is_native() const { return native_ != nullptr; }
  const Graph& graph() const { return *graph_; }

  // Whether more than one worker would help.
  bool is_parallel() const;
  std::size_t workspace_bytes(int workers) const;

  // The arrays are row-major, and no output overlaps another array. The workspace is aligned to 64 bytes. Returns false
  // if a check failed. Machine code allocates nothing, but the eager kernels that it calls may; what those and the
  // user's external functions throw comes out of here.
  bool run(const void* const* inputs, void* const* outputs, std::byte* workspace, int workers) const;
  // After run has returned false: does the same on the executor, which throws the error.
  void run_on_executor(const void* const* inputs, void* const* outputs) const;

  TensorList operator()(const Inputs& inputs) const;

  // The steps of the compiled program, one on a line. Given inputs, the purpose must be Profile, and each has its time.
  std::string report(const Inputs* inputs = nullptr) const;

 private:
  class Native;

  GraphPtr graph_;
  std::unique_ptr<const Native> native_;
};

}  // namespace lamina::detail
