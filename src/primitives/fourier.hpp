#pragma once

#include <array>

#include "src/primitives/signature.hpp"

namespace lamina::detail {

// Forward and FromReal sum x[j] exp(-2 pi i j k / n), and the others have the opposite sign. FromReal keeps entries 0
// to n / 2. ToReal takes those, with their conjugates for the rest, and so reads no imaginary part of 0 or n / 2.
enum class FourierKind : std::uint8_t { Forward, Backward, FromReal, ToReal };

inline std::string_view name_of(FourierKind kind) {
  static constexpr std::array names{"forward", "backward", "from_real", "to_real"};
  return names[static_cast<std::size_t>(kind)];
}

// A discrete Fourier transform along an axis, times `scale`. Complex numbers have their real and imaginary parts in a
// last axis. A real signal lies along its last axis.
struct Fft {
  FourierKind kind;
  std::int64_t axis;
  std::int64_t length;  // Of the signal, at least 1.
  double scale;
  // A complex transform may cover this many axes after that one too, since their passes can then work in place.
  std::int64_t more_axes = 0;

  // Pass i, from 0 to more_axes, on an operand of this shape.
  Fft pass(std::int64_t i, const Shape& shape) const {
    return {kind, axis + i, i == 0 ? length : shape[axis + i], i == 0 ? scale : 1};
  }
  // The axes that one transform covers, in the operand or the result.
  Axes line_axes(std::int64_t rank) const {
    return axis + 1 == rank ? Axes{axis} : joined(axis_range(axis, axis + more_axes + 1), Axes{rank - 1});
  }
  LoopAxes loop_axes(std::int64_t /*rank*/) const { return {axis}; }
  Fft batched(std::int64_t /*size*/) const { return {kind, axis + 1, length, scale, more_axes}; }
};

inline TensorType result_type(const Fft& op, const TensorType& x) {
  if (op.kind == FourierKind::Forward || op.kind == FourierKind::Backward) return x;
  const Shape core = op.kind == FourierKind::ToReal ? Shape{op.length} : Shape{op.length / 2 + 1, 2};
  return {joined(sublist(x.shape, 0, op.axis), core), x.dtype, x.device};
}

// X(primitive, name, operands, results, effect, linearity)
#define LAMINA_FOURIER_PRIMITIVES(X) X(Fft, "fft", 1, 1, None, Linear)

}  // namespace lamina::detail
