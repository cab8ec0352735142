#include "src/core/fail.hpp"

// It defines what text() calls. The copy in libfmt will not do, since GCC and Clang mangle its name differently.
#include <fmt/format.h>

namespace lamina::detail {

std::string error_message(std::string_view problem) {
  return current_op == nullptr ? std::string(problem) : text("{}: {}", current_op, problem);
}

void announce_and_rethrow(const std::exception_ptr& error) {
  if (error_listener != nullptr && !errors_are_held) error_listener(error);
  std::rethrow_exception(error);
}

void fail_undefined_tensor() {
  fail<ValueError>("got an undefined tensor (default-constructed or moved from); assign a value to it first");
}

}  // namespace lamina::detail
