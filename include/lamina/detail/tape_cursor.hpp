#pragma once

#include <cstddef>
#include <cstdint>

// An optimiser keeps temporaries in registers only if it inlines all that touches them, and does so first.
// real.hpp undefines this at its end.
#ifdef __OPTIMIZE__
#define LAMINA_INLINE __attribute__((always_inline))
#else
#define LAMINA_INLINE
#endif

// The end of a tape, where the arithmetic of Real appends without a call.
namespace lamina::detail {

// An instruction reads the results a and b of earlier ones. Its numbers follow those of the one before, in a second
// array. All but the last three compute in float64.
enum class TapeOp : std::uint8_t {
  Input,     // The next element of the point.
  Constant,  // c, with the number c
  Add,
  Sub,
  Neg,
  Mul,     // with the slopes by a and by b
  Div,     // likewise
  Shift,   // a + c, with the number c
  Scale,   // a c, likewise
  Shrink,  // a / c, likewise
  // Any ScalarOp. The first number is its code, below the position of a third operand. The slopes follow.
  Apply1,
  Apply2,
  Apply3
};

struct TapeInstruction {
  static constexpr int op_bits = 4;
  static constexpr std::size_t max_count = std::size_t{1} << (32 - op_bits);

  [[gnu::always_inline]] static TapeInstruction of(TapeOp op, std::uint64_t a = 0, std::uint64_t b = 0) {
    return {Word{b << 32 | a << op_bits | static_cast<std::uint64_t>(op)}};
  }
  [[gnu::always_inline]] TapeOp op() const { return TapeOp(static_cast<std::uint32_t>(word) % (1U << op_bits)); }
  [[gnu::always_inline]] std::size_t a() const { return static_cast<std::uint32_t>(word) >> op_bits; }
  [[gnu::always_inline]] std::size_t b() const { return static_cast<std::uint64_t>(word) >> 32; }

  enum class Word : std::uint64_t {};  // As a type of its own, it aliases nothing.
  Word word;
};

// Positions are counted in the places of float64 variables on the CPU.
struct TapeCursor {
  // That of a Real's instruction, which is at least max_count unless it is such a variable of this tape.
  LAMINA_INLINE std::uint64_t position_of(std::int64_t place) const {
    return static_cast<std::uint64_t>(place) - first;
  }
  // For positions or-ed together. There is room for two numbers with each instruction.
  LAMINA_INLINE bool can_append(std::uint64_t positions) const {
    // NOLINTNEXTLINE(readability-implicit-bool-conversion)
    return __builtin_expect(positions < TapeInstruction::max_count, 1) && __builtin_expect(next < end, 1);
  }

  template <class... Numbers>
  LAMINA_INLINE std::int64_t append(TapeInstruction instruction, Numbers... numbers) {
    ((*next_number++ = numbers), ...);
    *reinterpret_cast<TapeInstruction*>(origin + next * sizeof instruction) = instruction;  // NOLINT(*-int-to-ptr)
    return static_cast<std::int64_t>(next++);
  }

  std::uint64_t first = std::uint64_t{1} << 61;  // Of no Real, until there is a tape.
  std::uint64_t next = first, end = first;
  std::uintptr_t origin = 0;  // Where the instruction at place 0 would be.
  double* next_number = nullptr;
  bool has_values = true;      // No input is batched or recorded.
  TapeCursor* home = nullptr;  // The tape's own, which this is a copy of.
};

// Of the tape that this thread last appended to, unless a layer has begun or ended since.
[[gnu::tls_model("initial-exec")]] extern constinit thread_local TapeCursor tape_cursor;

inline void put_tape_cursor_back() {
  if (tape_cursor.home != nullptr) *tape_cursor.home = tape_cursor, tape_cursor = {};
}

}  // namespace lamina::detail
