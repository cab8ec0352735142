#pragma once

#include <deque>
#include <unordered_map>

#include "src/compiler/ir/machine_code.hpp"
#include "src/compiler/ir/plan_text.hpp"
#include "src/cpu/products_convolution.hpp"
#include "src/runtime/executable.hpp"
#include "src/runtime/interpreter.hpp"
#include "src/runtime/loaded_code.hpp"
#include "src/runtime/native_product.hpp"

namespace lamina::detail {

// What the compiler and LLVM make of a graph.
struct NativeCode {
  host::Isa isa;
  compiler::Program program;
  compiler::MachineCode machine_code;
};

// A graph's machine code, and what that code calls: the matrix kernel, the eager kernels, the interpreter and the
// threads.
class NativeProgram final : public Executable {
 public:
  // The budget is a Target's. Without one, the purpose decides.
  NativeProgram(const GraphPtr& its_graph, Purpose purpose, std::optional<double> compile_budget = none);
  // Of the graph it needs only the types of the inputs and the outputs.
  NativeProgram(GraphPtr its_graph, NativeCode its_code);

  const NativeCode& code() const { return code_; }

  TensorList operator()(const Inputs& inputs) const override;
  bool is_native() const override { return true; }
  bool is_parallel() const override { return is_parallel_; }
  std::size_t workspace_bytes(int workers) const override { return program_.shared_bytes + workers * worker_bytes_; }
  bool run(const void* const* inputs, void* const* outputs, std::byte* workspace, int workers,
           OnError on_error) const override;
  std::string report(const Inputs* inputs) const override;

 private:
  struct Run;

  const void* address_of(const compiler::Import& import, std::span<const compiler::PlacedStep> steps,
                         host::ElementKernels& functions);

  NativeCode code_;
  const compiler::Program& program_ = code_.program;
  compiler::CheckRanks ranks_{program_};
  bool is_parallel_ = false;
  std::deque<NativeProduct> products_;
  std::deque<std::vector<InterpretedNest>> interpreted_;
  std::unordered_map<const compiler::Call*, host::BlockedConvolution> convolutions_;
  std::size_t worker_bytes_ = 0;  // A WorkerFailure, the program's local memory, and the kernels' scratch memory.
  std::optional<LoadedCode> loaded_;
};

}  // namespace lamina::detail
