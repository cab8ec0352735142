// An image is just its source, which the host's compiler builds when it is loaded. The sources stay in KERNEL_FOLDER,
// where a test gives them to the real NVRTC.
#include <dlfcn.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <mutex>

#include "src/cuda/toolkit/toolkit.hpp"
#include "tests/cuda/kernel_sources.hpp"
#include "tests/cuda/stand_in/stand_in.hpp"

namespace fs = std::filesystem;

namespace {

std::atomic<long> compilations = 0;

// A kernel finds the functions of accesses.cpp by name, but lamina has loaded this library privately.
bool publish_symbols() {
  Dl_info own{};
  dladdr(&compilations, &own);
  return dlopen(own.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_GLOBAL) != nullptr;
}

}  // namespace

extern "C" [[gnu::visibility("default")]] long stand_in_compilations() { return compilations; }

namespace lamina::detail::gpu {

std::string describe_compiler(int architecture) { return "stand-in " + std::to_string(architecture); }

Compilation compile_for(int /*architecture*/, const std::string& source) {
  ++compilations;
  return {source, ""};
}

}  // namespace lamina::detail::gpu

void* stand_in::build_for_host(const std::string& source) {
  static const std::string prelude = contents_of(HOST_PRELUDE);
  [[maybe_unused]] static const bool is_published = publish_symbols();
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  const std::string hash = std::to_string(std::hash<std::string>()(prelude + HOST_FLAGS + source));
  const std::string built = KERNEL_FOLDER "/" + hash + ".so";
  const std::string own = KERNEL_FOLDER "/" + std::to_string(getpid());  // Tests run side by side.
  fs::create_directories(KERNEL_FOLDER "/sources");
  if (!fs::exists(built)) {
    std::string exports;
    for (const auto& [name, definition] : split_source(source).kernels) exports += "EXPORT_KERNEL(" + name + ")\n";
    std::ofstream(own + ".cpp") << source << exports;
    const std::string command = "unset LD_PRELOAD; '" HOST_COMPILER "' " HOST_FLAGS " -include '" HOST_PRELUDE "' '" +
                                own + ".cpp' -o '" + own + ".so'";
    require(std::system(command.c_str()) == 0, "a kernel compiles: " + command);
    fs::rename(own + ".so", built);
  }
  std::ofstream(own + ".cpp") << source;
  fs::rename(own + ".cpp", KERNEL_FOLDER "/sources/" + hash + ".cu");
  void* library = dlopen(built.c_str(), RTLD_NOW);
  if (library == nullptr) require(false, std::string("a kernel loads: ") + dlerror());
  return library;
}
