#include "src/primitives/elementwise.hpp"

#include <array>

namespace lamina::detail {

#define LAMINA_NAME(enumerator, name) #name,

std::string_view name_of(UnaryFn fn) {
  static constexpr std::array names{LAMINA_UNARY_FUNCTIONS(LAMINA_NAME)};
  return names[static_cast<std::size_t>(fn)];
}

std::string_view name_of(BinaryFn fn) {
  static constexpr std::array names{LAMINA_BINARY_FUNCTIONS(LAMINA_NAME)};
  return names[static_cast<std::size_t>(fn)];
}

std::string_view name_of(Comparison fn) {
  static constexpr std::array names{LAMINA_COMPARISONS(LAMINA_NAME)};
  return names[static_cast<std::size_t>(fn)];
}

std::string_view name_of(ErrorKind kind) {
  static constexpr std::array names{"ShapeError", "IndexError", "ValueError", "LinalgError", "TransformError"};
  return names[static_cast<std::size_t>(kind)];
}

}  // namespace lamina::detail
