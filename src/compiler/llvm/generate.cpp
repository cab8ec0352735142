// From a program to an object file, through LLVM IR.
#include <llvm-c/Error.h>
#include <llvm-c/Support.h>
#include <llvm-c/Target.h>
#include <llvm-c/TargetMachine.h>
#include <llvm-c/Transforms/PassBuilder.h>

#include <array>
#include <mutex>
#include <string>

#include "src/compiler/llvm/emitter.hpp"
#include "src/compiler/llvm/link.hpp"
#include "src/core/fail.hpp"

namespace lamina::detail::compiler {
namespace {

template <auto dispose, class T>
auto owned(T* object) {
  return std::unique_ptr<T, decltype([](T* each) { dispose(each); })>(object);
}

[[noreturn]] void fail_in_llvm(const char* message) { fail<DeviceError>("LLVM cannot make machine code: {}", message); }

void start_llvm() {
  // The processor reorders instructions itself. LLVM's scheduler takes a sixth of the time to compile, and its code
  // measures no faster. No function attribute turns it off.
  const std::array arguments{"lamina", "-enable-misched=false"};
  LLVMParseCommandLineOptions(arguments.size(), arguments.data(), "");
  LLVMInitializeNativeTarget();
  LLVMInitializeNativeAsmPrinter();
}

auto new_machine(const char* triple, const CodeOptions& options) {
  LLVMTargetRef target = nullptr;
  if (char* message = nullptr; LLVMGetTargetFromTriple(triple, &target, &message) != 0)
    fail_in_llvm(owned<LLVMDisposeMessage>(message).get());
  return owned<LLVMDisposeTargetMachine>(LLVMCreateTargetMachine(
      target, triple, "", options.features.c_str(), LLVMCodeGenLevelDefault, LLVMRelocPIC, LLVMCodeModelSmall));
}

void set_attributes(const Unit& unit) {
  const std::string bits = std::to_string(8 * unit.options.vector_bytes);
  for (Value function = LLVMGetFirstFunction(unit.module); function != nullptr;
       function = LLVMGetNextFunction(function)) {
    if (LLVMIsDeclaration(function) != 0) continue;
    LLVMAddTargetDependentFunctionAttr(function, "prefer-vector-width", bits.c_str());
    LLVMAddTargetDependentFunctionAttr(function, "min-legal-vector-width", bits.c_str());
    LLVMAddTargetDependentFunctionAttr(function, "tune-cpu", "generic");
    // Without a frame pointer LLVM cannot align the stack for its spills, and each vector may straddle two cache lines.
    LLVMAddTargetDependentFunctionAttr(function, "frame-pointer", "all");
    add_attribute(function, "nounwind");
  }
}

}  // namespace

// The program is already optimised, so the only pass before code generation is the one that puts sums in registers.
extern "C" void lamina_generate_machine_code(const Program& program, const CodeOptions& options, MachineCode& code) {
  static std::once_flag started;
  std::call_once(started, start_llvm);
  constexpr const char* entry = "program";
  const auto triple = owned<LLVMDisposeMessage>(LLVMGetDefaultTargetTriple());
  const auto machine = new_machine(triple.get(), options);
  const auto context = owned<LLVMContextDispose>(LLVMContextCreate());
  const auto module = owned<LLVMDisposeModule>(LLVMModuleCreateWithNameInContext(entry, context.get()));
  LLVMSetTarget(module.get(), triple.get());
  LLVMSetModuleDataLayout(module.get(), owned<LLVMDisposeTargetData>(LLVMCreateTargetDataLayout(machine.get())).get());
  Unit unit(module.get(), program, options);
  emit_program(unit, entry);
  set_attributes(unit);

  const auto passes = owned<LLVMDisposePassBuilderOptions>(LLVMCreatePassBuilderOptions());
  if (LLVMErrorRef error = LLVMRunPasses(module.get(), "mem2reg", machine.get(), passes.get()))
    fail_in_llvm(owned<LLVMDisposeErrorMessage>(LLVMGetErrorMessage(error)).get());
  char* message = nullptr;
  LLVMMemoryBufferRef buffer = nullptr;
  if (LLVMTargetMachineEmitToMemoryBuffer(machine.get(), module.get(), LLVMObjectFile, &message, &buffer) != 0)
    fail_in_llvm(owned<LLVMDisposeMessage>(message).get());
  const auto object = owned<LLVMDisposeMemoryBuffer>(buffer);
  code = link_object({LLVMGetBufferStart(object.get()), LLVMGetBufferSize(object.get())}, entry, unit.imports);
}

}  // namespace lamina::detail::compiler
