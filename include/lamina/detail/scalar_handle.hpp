#pragma once

#include <concepts>
#include <cstdint>
#include <type_traits>

#include "lamina/detail/scalar_op.hpp"
#include "lamina/detail/tape_cursor.hpp"
#include "lamina/detail/tensor_handle.hpp"

namespace lamina::detail {

// A place is 0 for a constant that has no dtype yet. Otherwise it holds, from the top down: whether it is a variable,
// its dtype, its device, and the serial number of its instruction. Or it is minus the address of a box, while jit
// watches it; see transforms/scalar/handle.cpp.
inline constexpr std::int64_t variable_bit = std::int64_t{1} << 62;
inline constexpr int serial_bits = 52, device_bits = 6, dtype_bits = 4;
constexpr std::int64_t place_of_constant(DType dtype) {
  return (static_cast<std::int64_t>(dtype) + 1) << (device_bits + serial_bits);
}

struct ScalarFields {
  // Whether its value is all that there is to it, and computing with it in float64 is right.
  bool is_plain_constant() const { return place == 0 || place == place_of_constant(float64); }

  double value;  // NaN if it is batched or recorded.
  std::int64_t place;
};

// Hides a number from the user's compiler. That could otherwise contract a product with a sum, or copy two fields as
// one vector, which has to wait for both to be stored.
inline double opaque(double number) {
#if defined(__x86_64__)
  asm("" : "+x"(number));
#elif defined(__aarch64__)
  asm("" : "+w"(number));
#endif
  return number;
}

// What a Real or a Bool holds. Copies go out of line while jit watches variables, or `branches` follows them.
class ScalarHandle {
 public:
  explicit ScalarHandle(double constant) : fields_{constant, least_plain_word == 0 ? 0 : place_of_new(constant)} {}
  LAMINA_INLINE ScalarHandle(ScalarFields fields) : fields_{fields.value, fields.place} {
    if (fields.place < 0) __builtin_unreachable();  // So a temporary needs no destructor.
  }
  ScalarHandle(const ScalarHandle& other)
      : fields_(other.place() >= least_plain_word ? other.fields() : copy_of(other.operand())) {}
  ScalarHandle& operator=(const ScalarHandle& other) {  // NOLINT(bugprone-unhandled-self-assignment)
    if ((place() | other.place()) >= least_plain_word) fields_ = other.fields();
    else assign(other.operand());
    return *this;
  }
  LAMINA_INLINE ScalarHandle& operator=(ScalarHandle&& other) {  // NOLINT(performance-noexcept-move-constructor)
    if ((place() | other.place()) >= least_plain_word) fields_ = other.fields();
    else assign(std::move(other).operand());
    return *this;
  }
  LAMINA_INLINE ~ScalarHandle() {
    if (place() < 0) release(place());
  }

  LAMINA_INLINE double value() const { return fields_.value; }
  LAMINA_INLINE std::int64_t place() const { return fields_.place; }

  // For a call of the library. jit must know of an object that is read, but a temporary can stay in registers.
  ScalarFields operand() const& {
    if (least_plain_word != 0) watch();
    return {value(), place()};
  }
  LAMINA_INLINE ScalarFields operand() const&& { return {value(), place()}; }

 private:
  LAMINA_INLINE ScalarFields fields() const { return {opaque(fields_.value), fields_.place}; }
  [[gnu::cold]] static std::int64_t place_of_new(double constant);
  [[gnu::cold]] static ScalarFields copy_of(ScalarFields other);
  [[gnu::cold]] void assign(ScalarFields other);
  [[gnu::cold]] void watch() const;
  [[gnu::cold]] static void release(std::int64_t place) noexcept;

  mutable ScalarFields fields_;  // A read may put it in a box.
};

// The op in the dtype that its operands promote to, unless that of the op is bool.
ScalarFields apply_scalar(ScalarOp op, ScalarFields x);
ScalarFields apply_scalar(ScalarOp op, ScalarFields a, ScalarFields b);
ScalarFields apply_scalar(ScalarOp op, ScalarFields a, ScalarFields b, ScalarFields c);

template <class T>
concept HandleReference = std::same_as<std::remove_cvref_t<T>, ScalarHandle>;

// Appends an instruction whose result is `value`, or else calls `otherwise`. Both ways end by storing the cursor, so
// that the next operation has it in a register and does not wait for memory.
template <std::invocable Otherwise, std::same_as<double>... Numbers>
LAMINA_INLINE inline ScalarFields append_or(const Otherwise& otherwise, TapeOp op, std::uint64_t i, std::uint64_t j,
                                            double value, Numbers... numbers) {
  TapeCursor tape = tape_cursor;
  ScalarFields result{};
  if (tape.can_append(i | j)) {
    result = {value, tape.append(TapeInstruction::of(op, i, j), numbers...)};
  } else {
    result = otherwise();
    tape = tape_cursor;
  }
  tape_cursor.next = tape.next;
  if constexpr (sizeof...(numbers) > 0) tape_cursor.next_number = tape.next_number;
  return result;
}

// apply_scalar for + - * /, without a call if the operands are float64 variables of the current tape, or numbers.
template <BinaryFn fn, HandleReference A, HandleReference B>
LAMINA_INLINE inline ScalarFields arithmetic(A&& a, B&& b) {
  const auto call = [&]() LAMINA_INLINE {
    return apply_scalar(fn, static_cast<A&&>(a).operand(), static_cast<B&&>(b).operand());
  };
  const std::uint64_t i = tape_cursor.position_of(a.place());
  const std::uint64_t j = tape_cursor.position_of(b.place());
  const double x = a.value();
  const double y = b.value();
  if constexpr (fn == BinaryFn::Add) return append_or(call, TapeOp::Add, i, j, x + y);
  else if constexpr (fn == BinaryFn::Sub) return append_or(call, TapeOp::Sub, i, j, x - y);
  else if constexpr (fn == BinaryFn::Mul) return append_or(call, TapeOp::Mul, i, j, opaque(x * y), y, x);
  else return append_or(call, TapeOp::Div, i, j, x / y, 1 / y, -(x / y / y));
}

template <BinaryFn fn, HandleReference A>
LAMINA_INLINE inline ScalarFields arithmetic(A&& a, double c) {
  const auto call = [&]() LAMINA_INLINE { return apply_scalar(fn, static_cast<A&&>(a).operand(), {c, 0}); };
  const std::uint64_t i = tape_cursor.position_of(a.place());
  if constexpr (fn == BinaryFn::Add) return append_or(call, TapeOp::Shift, i, 0, a.value() + c, c);
  else if constexpr (fn == BinaryFn::Sub) return append_or(call, TapeOp::Shift, i, 0, a.value() - c, -c);
  else if constexpr (fn == BinaryFn::Mul) return append_or(call, TapeOp::Scale, i, 0, opaque(a.value() * c), c);
  else return append_or(call, TapeOp::Shrink, i, 0, a.value() / c, c);
}

// Whether it is a float64 variable of the current tape, and that has values. A comparison then leaves no trace.
LAMINA_INLINE inline bool has_value_on_tape(const ScalarHandle& x) {
  return tape_cursor.position_of(x.place()) < TapeInstruction::max_count && tape_cursor.has_values;
}

template <Comparison fn>
LAMINA_INLINE inline ScalarFields verdict(double a, double b) {
  static_assert(fn == Comparison::Lt || fn == Comparison::Le);
  const bool holds = fn == Comparison::Lt ? a < b : a <= b;
  return {holds ? 1.0 : 0.0, place_of_constant(float64)};
}

template <Comparison fn>
LAMINA_INLINE inline ScalarFields compare(const ScalarHandle& a, const ScalarHandle& b) {
  if (has_value_on_tape(a) && has_value_on_tape(b)) return verdict<fn>(a.value(), b.value());
  return apply_scalar(fn, a.operand(), b.operand());
}
template <Comparison fn>
LAMINA_INLINE inline ScalarFields compare(const ScalarHandle& a, double b) {
  return has_value_on_tape(a) ? verdict<fn>(a.value(), b) : apply_scalar(fn, a.operand(), {b, 0});
}
template <Comparison fn>
LAMINA_INLINE inline ScalarFields compare(double a, const ScalarHandle& b) {
  return has_value_on_tape(b) ? verdict<fn>(a, b.value()) : apply_scalar(fn, {a, 0}, b.operand());
}

}  // namespace lamina::detail
