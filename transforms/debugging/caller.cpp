#include "transforms/debugging/caller.hpp"

#include <backtrace.h>

#include <algorithm>
#include <array>

#include "src/core/fail.hpp"

namespace lamina::detail {

// The linker defines these for this library.
[[gnu::visibility("hidden")]] extern const char library_start[] asm("__ehdr_start");
[[gnu::visibility("hidden")]] extern const char library_code_end[] asm("_etext");

namespace {

// Code from these folders is compiled into the user's program.
constexpr std::array library_folders{"include/lamina/", "/Eigen/", "/include/c++/"};

struct SourceLine {
  const char* file = nullptr;
  int line = 0;
};

int stop_at_user(void* found, std::uintptr_t address, const char* file, int line, const char* /*function*/) {
  const auto holds_file = [&](const char* folder) {
    return std::string_view(file).find(folder) != std::string_view::npos;
  };
  if (address >= reinterpret_cast<std::uintptr_t>(library_start) &&
      address < reinterpret_cast<std::uintptr_t>(library_code_end))
    return 0;
  if (file != nullptr && std::ranges::any_of(library_folders, holds_file)) return 0;
  *static_cast<SourceLine*>(found) = {file, line};
  return 1;
}

}  // namespace

std::string line_of_caller() {
  const auto ignore_error = [](void*, const char*, int) {};
  static backtrace_state* const state = backtrace_create_state(nullptr, 1, ignore_error, nullptr);
  SourceLine found;
  if (state != nullptr) backtrace_full(state, 0, stop_at_user, ignore_error, &found);
  return found.file != nullptr ? text("{}:{}", found.file, found.line) : "";
}

}  // namespace lamina::detail
