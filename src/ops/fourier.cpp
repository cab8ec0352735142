#include <cmath>

#include "lamina/ops/fft.hpp"
#include "lamina/ops/shape.hpp"
#include "src/dispatch/complex.hpp"
#include "src/ops/validation.hpp"

namespace lamina::fft {

using namespace detail;

namespace {

struct Signal {
  Axes axes;
  IntList lengths;
};

Signal checked_signal(FourierKind kind, const Shape& shape, const IntList& s, const Dims& dim) {
  const std::int64_t rank = rank_of(shape);
  if (rank == 0) fail<ShapeError>("input needs at least one dim");
  Signal signal{checked_axes(dim, rank), s};
  if (!s.empty() && !dim.empty() && s.size() != dim.size())
    fail<ValueError>("s and dim must have one length, got {} and {}", s, dim);
  if (rank_of(s) > rank) fail<ShapeError>("s has {} lengths, but input has shape {}", s.size(), shape);
  if (dim.empty()) signal.axes = axis_range(s.empty() ? 0 : rank - rank_of(s), rank);
  for (const std::int64_t length : s)
    if (length < 1) fail<ValueError>("a signal's length must be at least 1, got {}", length);
  if (s.empty()) {
    signal.lengths = picked(shape, signal.axes);
    if (contains(signal.lengths, 0)) fail<ShapeError>("input has shape {}, so a signal is empty", shape);
    if (kind == FourierKind::ToReal) signal.lengths.back() = 2 * (signal.lengths.back() - 1);
    if (signal.lengths.back() == 0) fail<ValueError>("a half spectrum of one entry needs its signal's length");
  }
  Shape whole = shape;
  for (std::size_t i = 0; i < signal.axes.size(); ++i) whole[signal.axes[i]] = signal.lengths[i];
  require_valid_shape(joined(whole, Shape{2}));
  return signal;
}

// The power of n by which a transform is divided.
double checked_norm(std::string_view norm, bool is_inverse) {
  if (norm == "ortho") return 0.5;
  if (norm != "backward" && norm != "forward")
    fail<ValueError>("norm must be backward, forward or ortho, got \"{}\"", norm);
  return (norm == "backward") == is_inverse ? 1 : 0;
}

// Cuts it, or pads it with zeros.
Tensor fitted(const Tensor& x, std::int64_t axis, std::int64_t size) {
  if (x.shape()[axis] >= size) return slice_axis(x, axis, {.size = size});
  return embed_in_zeros(x, replaced(x.shape(), axis, size), axis, {.size = x.shape()[axis]});
}

Tensor transformed(const char* name, FourierKind kind, const Tensor& input, const IntList& s, const Dims& dim,
                   std::string_view norm) {
  using enum FourierKind;
  const OpScope op(name, input);
  if (kind == FromReal && is_complex(input.dtype()))
    fail<DTypeError>("input must be real, got {}; a complex signal needs the whole spectrum", input.dtype());
  const auto [axes, lengths] = checked_signal(kind, input.shape(), s, dim);
  const bool is_inverse = kind == Backward || kind == ToReal;
  const double power = checked_norm(norm, is_inverse);
  const auto scale_for = [&](std::int64_t n) { return std::pow(static_cast<double>(n), -power); };
  const auto real_step = [&, axis = axes.back(), n = lengths.back(), last = input.ndim() - 1](const Tensor& x) {
    return move_axis(bind(Fft{kind, last, n, scale_for(n)}, move_axis(x, axis, last)), last, axis);
  };

  Tensor x = kind == FromReal ? convert(input, floating_dtype(input.dtype()))
                              : interleaved(convert(input, complex_dtype(input.dtype())));
  for (std::size_t i = 0; i < axes.size(); ++i)
    x = fitted(x, axes[i], kind == ToReal && i + 1 == axes.size() ? lengths[i] / 2 + 1 : lengths[i]);
  if (kind == FromReal) x = real_step(x);
  Axes whole = kind == FromReal || kind == ToReal ? sublist(axes, 0, rank_of(axes) - 1) : axes;
  std::ranges::sort(whole);
  while (!whole.empty()) {  // A run of neighbouring axes at a time.
    const std::int64_t last = whole.back();
    std::int64_t first = last + 1;
    for (; !whole.empty() && whole.back() == first - 1; whole.pop_back()) --first;
    const double scale = scale_for(numel_of(sublist(x.shape(), first, last + 1)));
    x = bind(Fft{is_inverse ? Backward : Forward, first, x.shape()[first], scale, last - first}, x);
  }
  return kind == ToReal ? real_step(x) : from_interleaved(x);
}

Tensor shifted_by_half(const char* name, std::int64_t direction, const Tensor& input, const Dims& dim) {
  const OpScope op(name, input);
  Tensor x = input;
  for (const std::int64_t axis : reduced_axes(dim, input.ndim()))
    x = roll(x, {direction * (input.shape()[axis] / 2)}, {axis});
  return x;
}

}  // namespace

#define LAMINA_FFT(name, Kind)                                                                             \
  Tensor name(const Tensor& input, std::optional<std::int64_t> n, Dim dim, std::string_view norm) {        \
    return transformed("fft::" #name, FourierKind::Kind, input, n ? IntList{*n} : IntList(), {dim}, norm); \
  }                                                                                                        \
  Tensor name##2(const Tensor& input, const IntList& s, const Dims& dim, std::string_view norm) {          \
    return transformed("fft::" #name "2", FourierKind::Kind, input, s, dim, norm);                         \
  }                                                                                                        \
  Tensor name##n(const Tensor& input, const IntList& s, const Dims& dim, std::string_view norm) {          \
    return transformed("fft::" #name "n", FourierKind::Kind, input, s, dim, norm);                         \
  }
LAMINA_FFT(fft, Forward)
LAMINA_FFT(ifft, Backward)
LAMINA_FFT(rfft, FromReal)
LAMINA_FFT(irfft, ToReal)
#undef LAMINA_FFT

Tensor fftshift(const Tensor& input, const Dims& dim) { return shifted_by_half("fft::fftshift", 1, input, dim); }
Tensor ifftshift(const Tensor& input, const Dims& dim) { return shifted_by_half("fft::ifftshift", -1, input, dim); }

}  // namespace lamina::fft
