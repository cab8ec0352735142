#pragma once

#include <cstddef>
#include <cstdint>

#include "lamina/dtype.hpp"

namespace lamina::detail {

// The rows of the tables take floats. Neg, Abs, Sign and Square also take integers, as do the binary rows from Add to
// Gate. Integer arithmetic wraps; Div and Fmod truncate, and give 0 for a zero divisor. The bitwise functions take no
// floats. ShiftRight brings in zeros, and Threefry maps an int64 key and counter to 64 random bits.
// clang-format off
enum class UnaryFn : std::uint8_t {
#define LAMINA_UNARY(Fn, ...) Fn,
#include "lamina/detail/unary_functions.def"
  Not
};
enum class BinaryFn : std::uint8_t {
#define LAMINA_BINARY(Fn, ...) Fn,
#include "lamina/detail/binary_functions.def"
  And, Or, Xor, ShiftRight, Threefry
};
// clang-format on
enum class Comparison : std::uint8_t { Eq, Ne, Lt, Le };

// An elementwise primitive on single numbers, of which a bool is 0 or 1. It first converts its operands to its dtype,
// and a condition to bool.
struct ScalarOp {
  // Product multiplies two parts of a derivative; see src/primitives/tape_sweeps.hpp.
  enum class Kind : std::uint8_t { Unary, Convert, StopGradient, Binary, Compare, Product, Select, Fma };

  [[gnu::always_inline]] constexpr ScalarOp(Kind its_kind, DType type = float64) : kind(its_kind), dtype(type) {}
  [[gnu::always_inline]] constexpr ScalarOp(UnaryFn function, DType type = float64)
      : kind(Kind::Unary), fn(static_cast<std::uint8_t>(function)), dtype(type) {}
  [[gnu::always_inline]] constexpr ScalarOp(BinaryFn function, DType type = float64)
      : kind(Kind::Binary), fn(static_cast<std::uint8_t>(function)), dtype(type) {}
  [[gnu::always_inline]] constexpr ScalarOp(Comparison function, DType type = float64)
      : kind(Kind::Compare), fn(static_cast<std::uint8_t>(function)), dtype(type) {}

  [[gnu::always_inline]] constexpr std::size_t arity() const {
    if (kind < Kind::Binary) return 1;
    return kind < Kind::Select ? 2 : 3;
  }
  // Whatever the dtypes.
  [[gnu::always_inline]] constexpr bool is(ScalarOp other) const { return kind == other.kind && fn == other.fn; }
  [[gnu::always_inline]] constexpr DType operand_dtype(std::size_t operand) const {
    return kind == Kind::Select && operand == 0 ? boolean : dtype;
  }
  [[gnu::always_inline]] constexpr DType result_dtype() const { return kind == Kind::Compare ? boolean : dtype; }

  static constexpr int code_bits = 24;
  [[gnu::always_inline]] constexpr std::uint32_t code() const {
    return static_cast<std::uint32_t>(kind) | std::uint32_t{fn} << 8 | static_cast<std::uint32_t>(dtype) << 16;
  }
  // Higher bits are ignored.
  [[gnu::always_inline]] static constexpr ScalarOp of_code(std::uint64_t code) {
    ScalarOp op(static_cast<Kind>(code & 0xFF), static_cast<DType>(code >> 16 & 0xFF));
    op.fn = static_cast<std::uint8_t>(code >> 8);
    return op;
  }

  Kind kind;
  std::uint8_t fn = 0;
  DType dtype;
};

}  // namespace lamina::detail
