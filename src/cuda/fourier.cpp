#include "src/cuda/devices.hpp"
#include "src/cuda/elementwise.hpp"
#include "src/cuda/shape.hpp"

namespace lamina::detail::gpu {
namespace {

Tensor transformed_lines(const Fft& op, const Tensor& x) {
  using enum FourierKind;
  if (x.numel() == 0) return empty(result_type(op, type_of(x)));
  // cuFFT takes lines with no gaps, aligned as complex numbers, and may overwrite them.
  const std::int64_t last = x.ndim() - (op.kind == FromReal ? 1 : 2);
  const Axes axes = axis_range(0, x.ndim());
  const Tensor lines = row_major_copy(view_of(Permute{inserted(erased(axes, op.axis), last, op.axis)}, x));
  if (op.kind == ToReal) {
    for (const std::int64_t entry : {std::int64_t{0}, op.length % 2 == 0 ? op.length / 2 : 0}) {
      const Tensor unread = slice_at(slice_at(lines, last, entry), last, 1);
      copy_into(unread, constant_like(unread, 0));
    }
  }
  Tensor y = empty(result_type(Fft{op.kind, last, op.length, 1}, type_of(lines)));
  driver_of(x.device())
      .fft({x.dtype(), op.length, numel_of(sublist(lines.shape(), 0, last)), op.kind == FromReal || op.kind == ToReal,
            op.kind == Backward || op.kind == ToReal},
           dense(lines).data, dense(y).data);
  if (op.scale != 1) y = kernel(Binary{BinaryFn::Mul}, y, constant_like(y, op.scale));
  return op.axis == last ? y : view_of(Permute{inserted(erased(axes, last), op.axis, last)}, y);
}

}  // namespace

Tensor kernel(const Fft& op, const Tensor& x) {
  Tensor y = x;
  for (std::int64_t i = 0; i <= op.more_axes; ++i) y = transformed_lines(op.pass(i, x.shape()), y);
  return y;
}

}  // namespace lamina::detail::gpu
