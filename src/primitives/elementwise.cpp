#include "src/primitives/elementwise.hpp"

#include <array>

namespace lamina::detail {

FunctionFacts facts_of(UnaryFn fn) {
  constexpr unsigned no_facts = 0;
  constexpr unsigned keeps_zero = 1;
  constexpr unsigned lipschitz = 2;
  static constexpr std::array<unsigned, unary_fn_count> all{
#define LAMINA_UNARY(Fn, name, exposure, facts, ...) (facts),
#include "lamina/detail/unary_functions.def"
  };
  const unsigned facts = all[static_cast<std::size_t>(fn)];
  return {(facts & keeps_zero) != 0, (facts & lipschitz) != 0};
}

std::string_view name_of(UnaryFn fn) {
  static constexpr std::array names{
#define LAMINA_UNARY(Fn, name, ...) #name,
#include "lamina/detail/unary_functions.def"
      "not"};
  return names[static_cast<std::size_t>(fn)];
}

std::string_view name_of(BinaryFn fn) {
  static constexpr std::array names{
#define LAMINA_BINARY(Fn, name, ...) #name,
#include "lamina/detail/binary_functions.def"
      "and", "or", "xor", "shift_right", "threefry"};
  return names[static_cast<std::size_t>(fn)];
}

std::string_view name_of(Comparison fn) {
  static constexpr std::array names{"eq", "ne", "lt", "le"};
  return names[static_cast<std::size_t>(fn)];
}

std::string_view name_of(ErrorKind kind) {
  static constexpr std::array names{"ShapeError", "IndexError", "ValueError", "LinalgError", "TransformError"};
  return names[static_cast<std::size_t>(kind)];
}

}  // namespace lamina::detail
