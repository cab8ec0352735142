#include <dlfcn.h>
#include <nvrtc.h>

#include <algorithm>
#include <filesystem>
#include <memory>
#include <vector>

#include "src/cuda/toolkit/toolkit.hpp"

namespace lamina::detail::gpu {
namespace {

std::string nvrtc_version() {
  int major = 0;
  int minor = 0;
  nvrtcVersion(&major, &minor);
  return std::to_string(major) + "." + std::to_string(minor);
}

// NVRTC opens this library by name alone, which fails if the toolkit is outside the loader's search path.
bool load_builtins() {
  Dl_info nvrtc{};
  if (dladdr(reinterpret_cast<const void*>(&nvrtcVersion), &nvrtc) == 0) return false;
  const auto path = std::filesystem::path(nvrtc.dli_fname).replace_filename("libnvrtc-builtins.so." + nvrtc_version());
  return dlopen(path.c_str(), RTLD_LAZY) != nullptr;
}

// A cubin loads on drivers that would refuse this toolkit's PTX. A GPU that NVRTC does not know gets the PTX of the
// newest one before it.
std::string architecture_option(int architecture) {
  int count = 0;
  nvrtcGetNumSupportedArchs(&count);
  std::vector<int> known(count);
  nvrtcGetSupportedArchs(known.data());
  const auto later = std::ranges::upper_bound(known, architecture);
  if (later == known.begin() || later[-1] == architecture) return "-arch=sm_" + std::to_string(architecture);
  return "-arch=compute_" + std::to_string(later[-1]);
}

std::vector<std::string> options_for(int architecture) {
  return {
      architecture_option(architecture), "--std=c++20",       "-default-device", "--fmad=false", "--disable-warnings",
      "--modify-stack-limit=false",      "--ptxas-options=-v"};
}

std::string fetch(nvrtcProgram program, nvrtcResult (*get_size)(nvrtcProgram, std::size_t*),
                  nvrtcResult (*get)(nvrtcProgram, char*)) {
  std::size_t size = 0;
  if (get_size(program, &size) != NVRTC_SUCCESS || size == 0) return "";
  std::string bytes(size, '\0');
  return get(program, bytes.data()) == NVRTC_SUCCESS ? bytes : "";
}

}  // namespace

std::string describe_compiler(int architecture) {
  std::string description = "NVRTC " + nvrtc_version();
  for (const std::string& option : options_for(architecture)) description += " " + option;
  return description;
}

Compilation compile_for(int architecture, const std::string& source) {
  [[maybe_unused]] static const bool has_builtins = load_builtins();
  nvrtcProgram program = nullptr;
  nvrtcResult result = nvrtcCreateProgram(&program, source.c_str(), "lamina.cu", 0, nullptr, nullptr);
  if (result != NVRTC_SUCCESS) return {"", nvrtcGetErrorString(result)};
  const std::unique_ptr<nvrtcProgram, decltype(&nvrtcDestroyProgram)> owner(&program, nvrtcDestroyProgram);

  const std::vector<std::string> options = options_for(architecture);
  std::vector<const char*> words(options.size());
  std::ranges::transform(options, words.begin(), [](const std::string& option) { return option.c_str(); });
  result = nvrtcCompileProgram(program, static_cast<int>(words.size()), words.data());
  std::string log = fetch(program, nvrtcGetProgramLogSize, nvrtcGetProgramLog);
  log.resize(std::min(log.size(), log.find('\0')));
  if (result != NVRTC_SUCCESS) return {"", nvrtcGetErrorString(result) + ("\n" + log)};
  const std::string cubin = fetch(program, nvrtcGetCUBINSize, nvrtcGetCUBIN);
  return {cubin.empty() ? fetch(program, nvrtcGetPTXSize, nvrtcGetPTX) : cubin, log};
}

}  // namespace lamina::detail::gpu
