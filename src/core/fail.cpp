#include "src/core/fail.hpp"

namespace lamina::detail {

std::string error_message(std::string_view text) {
  return current_op == nullptr ? std::string(text) : fmt::format("{}: {}", current_op, text);
}

void fail_undefined_tensor() {
  fail<ValueError>("got an undefined tensor (default-constructed or moved from); assign a value to it first");
}

}  // namespace lamina::detail
