// From LLVM IR to code in this process, through ORC.
#include <llvm-c/Error.h>
#include <llvm-c/LLJIT.h>
#include <llvm-c/Support.h>
#include <llvm-c/Target.h>
#include <llvm-c/TargetMachine.h>
#include <llvm-c/Transforms/PassBuilder.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <mutex>
#include <string>

#include "src/compiler/llvm/emitter.hpp"
#include "src/core/fail.hpp"
#include "src/core/fork.hpp"
#include "src/core/memory.hpp"
#include "src/core/traps.hpp"

namespace lamina::detail::compiler {
namespace {

template <auto dispose, class T>
auto owned(T* object) {
  return std::unique_ptr<T, decltype([](T* each) { dispose(each); })>(object);
}

void require_success(LLVMErrorRef error) {
  if (error != nullptr)
    fail<DeviceError>("LLVM cannot make machine code: {}",
                      owned<LLVMDisposeErrorMessage>(LLVMGetErrorMessage(error)).get());
}

// LLVM makes static objects as it goes, so exit destroys them before the program's own, whose destructors may compile.
constinit std::atomic<bool> is_exiting = false;

struct ExitWatch {
  ExitWatch() = default;
  ExitWatch(const ExitWatch&) = delete;
  ExitWatch& operator=(const ExitWatch&) = delete;
  ~ExitWatch() { is_exiting = true; }
};

// Exit destroys the thread-local objects of its thread before any static one.
[[maybe_unused]] const bool watches_main_thread = [] {
  if (gettid() != getpid()) return false;
  static thread_local const ExitWatch watch;
  return true;
}();

// One for the process. It is never destroyed, since a static jit function may be called or freed at exit.
class Linker {
 public:
  static Linker& instance() {
    static auto* const linker = new Linker();
    return *linker;
  }

  MachineCode link(LLVMMemoryBufferRef object, const std::string& name) {
    const std::scoped_lock lock(mutex_);
    LLVMOrcResourceTrackerRef tracker = LLVMOrcJITDylibCreateResourceTracker(LLVMOrcLLJITGetMainJITDylib(jit_));
    const std::shared_ptr<const void> memory(tracker, [this](LLVMOrcResourceTrackerRef each) {
      const ForkDelay delay;
      const std::scoped_lock inner(mutex_);
      LLVMConsumeError(LLVMOrcResourceTrackerRemove(each));
      LLVMOrcReleaseResourceTracker(each);
      LLVMOrcSymbolStringPoolClearDeadEntries(
          LLVMOrcExecutionSessionGetSymbolStringPool(LLVMOrcLLJITGetExecutionSession(jit_)));
    });
    require_success(LLVMOrcLLJITAddObjectFileWithRT(jit_, tracker, object));
    LLVMOrcExecutorAddress address = 0;
    require_success(LLVMOrcLLJITLookup(jit_, &address, name.c_str()));
    return {reinterpret_cast<StepsFunction>(address), memory};  // NOLINT(performance-no-int-to-ptr)
  }

  // For the processor's features and not its name, which an older LLVM does not know.
  auto new_machine() const {
    const char* triple = LLVMOrcLLJITGetTripleString(jit_);
    LLVMTargetRef target = nullptr;
    LLVMGetTargetFromTriple(triple, &target, nullptr);
    return owned<LLVMDisposeTargetMachine>(LLVMCreateTargetMachine(
        target, triple, "", features_.c_str(), LLVMCodeGenLevelDefault, LLVMRelocPIC, LLVMCodeModelSmall));
  }

 private:
  Linker() {
    // The processor reorders instructions itself. LLVM's scheduler takes a sixth of the time to compile, and its code
    // measures no faster. No function attribute turns it off.
    const std::array arguments{"lamina", "-enable-misched=false"};
    LLVMParseCommandLineOptions(arguments.size(), arguments.data(), "");
    LLVMInitializeNativeTarget();
    LLVMInitializeNativeAsmPrinter();
    require_success(LLVMOrcCreateLLJIT(&jit_, nullptr));
    // Where the processor lacks an instruction, LLVM calls libm.
    LLVMOrcDefinitionGeneratorRef process = nullptr;
    require_success(LLVMOrcCreateDynamicLibrarySearchGeneratorForProcess(&process, LLVMOrcLLJITGetGlobalPrefix(jit_),
                                                                         nullptr, nullptr));
    LLVMOrcJITDylibAddGenerator(LLVMOrcLLJITGetMainJITDylib(jit_), process);
  }

  const std::string features_ = owned<LLVMDisposeMessage>(LLVMGetHostCPUFeatures()).get();
  LLVMOrcLLJITRef jit_ = nullptr;
  std::recursive_mutex mutex_;
};

void set_attributes(LLVMModuleRef module, const Runtime& runtime) {
  LLVMContextRef context = LLVMGetModuleContext(module);
  const std::string bits = std::to_string(8 * runtime.vector_bytes);
  const std::string_view no_unwinding = "nounwind";
  for (Value function = LLVMGetFirstFunction(module); function != nullptr; function = LLVMGetNextFunction(function)) {
    if (LLVMIsDeclaration(function) != 0) continue;
    LLVMAddTargetDependentFunctionAttr(function, "prefer-vector-width", bits.c_str());
    LLVMAddTargetDependentFunctionAttr(function, "min-legal-vector-width", bits.c_str());
    LLVMAddTargetDependentFunctionAttr(function, "tune-cpu", "generic");
    // Without a frame pointer LLVM cannot align the stack for its spills, and each vector may straddle two cache lines.
    LLVMAddTargetDependentFunctionAttr(function, "frame-pointer", "all");
    const unsigned kind = LLVMGetEnumAttributeKindForName(no_unwinding.data(), no_unwinding.size());
    LLVMAddAttributeAtIndex(function, LLVMAttributeFunctionIndex, LLVMCreateEnumAttribute(context, kind, 0));
  }
}

std::size_t count_instructions(const Block& block) {
  std::size_t count = block.size();
  for (const Step& step : block) {
    if (const auto* nest = std::get_if<Nest>(&step.what); nest != nullptr && !nest->is_interpreted)
      count += nest->code.size();
    for (const Block* inner : blocks_of(step)) count += count_instructions(*inner);
  }
  return count;
}

// LLVM ends the process if an allocation fails, so it starts only with several times the room that it was seen to take.
void require_room_to_compile(const Program& program) {
  constexpr std::size_t fixed_bytes = 32 << 20;
  constexpr std::size_t bytes_per_instruction = 16 << 10;
  const std::size_t bytes = fixed_bytes + bytes_per_instruction * count_instructions(program.steps);
  if (!has_room_for(bytes)) fail_out_of_memory(bytes);
}

}  // namespace

bool can_generate_machine_code() { return !is_exiting; }

// The program is already optimised, so the only pass before code generation is the one that puts sums in registers.
MachineCode generate_machine_code(const Program& program, const Runtime& runtime) {
  const ForkDelay delay;
  const HeldTraps held;  // LLVM's own arithmetic overflows.
  require_room_to_compile(program);
  static std::atomic<std::uint64_t> programs = 0;
  const std::string name = text("lamina_program_{}", programs++);
  const auto machine = Linker::instance().new_machine();
  const auto context = owned<LLVMContextDispose>(LLVMContextCreate());
  const auto module = owned<LLVMDisposeModule>(LLVMModuleCreateWithNameInContext(name.c_str(), context.get()));
  LLVMSetTarget(module.get(), owned<LLVMDisposeMessage>(LLVMGetTargetMachineTriple(machine.get())).get());
  LLVMSetModuleDataLayout(module.get(), owned<LLVMDisposeTargetData>(LLVMCreateTargetDataLayout(machine.get())).get());
  emit_program(module.get(), name.c_str(), program, runtime);
  set_attributes(module.get(), runtime);

  const auto options = owned<LLVMDisposePassBuilderOptions>(LLVMCreatePassBuilderOptions());
  require_success(LLVMRunPasses(module.get(), "mem2reg", machine.get(), options.get()));
  char* message = nullptr;
  LLVMMemoryBufferRef object = nullptr;
  if (LLVMTargetMachineEmitToMemoryBuffer(machine.get(), module.get(), LLVMObjectFile, &message, &object) != 0)
    fail<DeviceError>("LLVM cannot make machine code: {}", owned<LLVMDisposeMessage>(message).get());
  MachineCode code = Linker::instance().link(object, name);
  static const ExitWatch watch;  // For an exit from another thread. It is younger than what LLVM has made so far.
  return code;
}

}  // namespace lamina::detail::compiler
