#include "src/core/fail.hpp"

// It defines what text() calls. The copy in libfmt will not do, since GCC and Clang mangle its name differently.
#include <fmt/format.h>

namespace lamina::detail {

std::string error_message(std::string_view problem) {
  return current_op == nullptr ? std::string(problem) : text("{}: {}", current_op, problem);
}

void fail_undefined_tensor() {
  fail<ValueError>("got an undefined tensor (default-constructed or moved from); assign a value to it first");
}

}  // namespace lamina::detail
