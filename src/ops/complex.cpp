#include "lamina/ops/complex.hpp"

#include <numbers>

#include "lamina/ops/elementwise.hpp"
#include "lamina/ops/products.hpp"
#include "src/ops/complex.hpp"
#include "src/ops/elementwise.hpp"

namespace lamina {

using namespace detail;

namespace {

void require_complex(const Tensor& input) {
  if (!is_complex(input.dtype()))
    fail<DTypeError>("input must be {}, got {}", dtypes_of_kinds({DTypeKind::Complex}), input.dtype());
}

Shape shape_of_parts(std::string_view first_name, const Tensor& first, std::string_view second_name,
                     const Tensor& second) {
  require_floating(first_name, first);
  require_same_dtype(first_name, first, second_name, second);
  return common_shape(first.shape(), second.shape());
}

}  // namespace

Tensor real(const Tensor& input) {
  const OpScope op("real", input);
  return real_part(input);
}

Tensor imag(const Tensor& input) {
  const OpScope op("imag", input);
  require_complex(input);
  return split_complex(input).im;
}

Tensor conj(const Tensor& input) {
  const OpScope op("conj", input);
  return conjugate(input);
}

Tensor angle(const Tensor& input) {
  const OpScope op("angle", input);
  const auto [re, im] = split_complex(to_floating(input));
  if (is_complex(input.dtype())) return atan2(im, re);
  return where(isnan(re), re, where(re < 0, std::numbers::pi, im));
}

Tensor sgn(const Tensor& input) {
  const OpScope op("sgn", input);
  return is_complex(input.dtype()) ? where(input == 0, 0, input / abs(input)) : sign(input);
}

Tensor complex(const Tensor& real, const Tensor& imag) {
  const OpScope op("complex", real, imag);
  const Shape shape = shape_of_parts("real", real, "imag", imag);
  return complex_of(expand_to(real, shape), expand_to(imag, shape));
}

Tensor polar(const Tensor& abs, const Tensor& angle) {
  const OpScope op("polar", abs, angle);
  shape_of_parts("abs", abs, "angle", angle);
  Tensor re = abs * cos(angle);
  return complex_of(std::move(re), abs * sin(angle));
}

Tensor view_as_real(const Tensor& input) {
  const OpScope op("view_as_real", input);
  require_complex(input);
  op.limit_rank(input.ndim() + 1);
  require_valid_shape(interleaved_type(type_of(input)).shape);
  return interleaved(input);
}

Tensor view_as_complex(const Tensor& input) {
  const OpScope op("view_as_complex", input);
  require_floating("input", input);
  if (input.ndim() == 0 || input.shape().back() != 2)
    fail<ShapeError>("input must have shape [..., 2], got {}", input.shape());
  return from_interleaved(input);
}

Tensor vdot(const Tensor& input, const Tensor& other) {
  const OpScope op("vdot", input, other);
  return dot(conjugate(input), other);
}

}  // namespace lamina
