#pragma once

#include <deque>

#include "src/compiler/ir/plan_text.hpp"
#include "src/compiler/llvm/machine_code.hpp"
#include "src/runtime/executable.hpp"
#include "src/runtime/native_product.hpp"

namespace lamina::detail {

// A graph's machine code, and what that code calls: the matrix kernel, the eager kernels and the threads.
class Executable::Native {
 public:
  Native(const Graph& graph, Purpose purpose);

  std::size_t workspace_bytes(int workers) const { return program.shared_bytes + workers * worker_bytes_; }
  // As Executable::run. It adds the time of each step to `seconds`, if the purpose is Profile.
  bool run(const void* const* inputs, void* const* outputs, std::byte* workspace, int workers,
           compiler::StepSeconds* seconds = nullptr) const;

  const compiler::Program program;
  bool is_parallel = false;

 private:
  struct Run;

  bool has_failed(const std::byte* workspace) const;

  std::deque<NativeProduct> products_;
  std::size_t worker_bytes_ = 0;  // The program's local memory, and then the products' scratch memory.
  compiler::MachineCode code_;
};

}  // namespace lamina::detail
