#include "src/runtime/code_generator.hpp"

#include <dlfcn.h>
#include <unistd.h>

#include <atomic>

#include "src/core/dense.hpp"
#include "src/core/digest.hpp"
#include "src/core/disk_cache.hpp"
#include "src/core/fail.hpp"
#include "src/core/files.hpp"
#include "src/core/fork.hpp"
#include "src/core/memory.hpp"
#include "src/core/task.hpp"
#include "src/core/traps.hpp"
#include "src/runtime/archive.hpp"

namespace lamina::detail {
namespace {

using namespace compiler;

// It is empty in a build without LLVM.
constexpr std::string_view llvm_module = LAMINA_LLVM_MODULE;  // NOLINT(readability-redundant-string-init)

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

// LLVM ends the process if an allocation fails, so it starts only with several times the room that it was seen to take.
void require_room_for_llvm(std::size_t bytes) {
  constexpr std::size_t fixed_bytes = 32 << 20;
  if (!has_room_for(fixed_bytes + bytes)) fail_out_of_memory(fixed_bytes + bytes);
}

std::size_t bytes_to_compile(const Program& program) {
  constexpr std::size_t bytes_per_instruction = 16 << 10;
  std::size_t count = 0;
  for (const auto [step, tiles] : steps_in_order(program.steps)) {
    const auto* nest = std::get_if<Nest>(&step->what);
    count += 1 + (nest != nullptr && !nest->is_interpreted ? nest->code.size() : 0);
  }
  return bytes_per_instruction * count;
}

auto* load_generator() {
  constexpr std::size_t mapped_bytes = 192 << 20;
  require_room_for_llvm(mapped_bytes);
  void* module = dlopen(beside_library(llvm_module).c_str(), RTLD_LAZY | RTLD_LOCAL);
  void* function = module != nullptr ? dlsym(module, "lamina_generate_machine_code") : nullptr;
  if (function == nullptr) fail<DeviceError>("LLVM cannot be loaded: {}", dlerror());
  return reinterpret_cast<decltype(&lamina_generate_machine_code)>(function);
}

MachineCode generate(const Program& program, const CodeOptions& options) {
  Task task("making machine code", 1);
  MachineCode code;
  {
    const ForkDelay delay;
    const HeldTraps held;  // LLVM's own arithmetic overflows.
    static auto* const generator = load_generator();
    require_room_for_llvm(bytes_to_compile(program));
    generator(program, options, code);
    static const ExitWatch watch;  // For an exit from another thread. It is younger than what LLVM has made so far.
  }
  task.finish();
  return code;
}

// The code only passes a Call on, and has just the addresses of the constants, but for masks that it may build in.
std::string cache_key(const Program& program, const CodeOptions& options) {
  const auto of_constant = [](const Tensor& x) {
    return x.dtype() == boolean ? digest_of({dense(x).elements<char>(), static_cast<std::size_t>(x.numel())}) : "";
  };
  return text("{} {} {} {} {} {} {}\n", source_digest(), LAMINA_LLVM_VERSION, LAMINA_PROCESSOR, options.features,
              options.vector_bytes, options.vector_registers, options.times_steps) +
         to_bytes(program, {of_constant, [](const Primitive&) { return std::string(); }});
}

}  // namespace

bool can_generate_machine_code() {
  static const bool has_module = !llvm_module.empty() && access(beside_library(llvm_module).c_str(), F_OK) == 0;
  return has_module && !is_exiting;
}

MachineCode machine_code_for(const Program& program, const CodeOptions& options) {
  return machine_code_from_bytes(DiskCache::of_user().find_or_make(
      cache_key(program, options), [&] { return to_bytes(generate(program, options)); }));
}

}  // namespace lamina::detail
