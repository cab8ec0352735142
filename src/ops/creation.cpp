#include "lamina/creation.hpp"

#include <cmath>
#include <complex>
#include <cstring>

#include "lamina/ops/elementwise.hpp"
#include "src/cpu/parallel.hpp"
#include "src/dispatch/complex.hpp"
#include "src/ops/identity.hpp"
#include "src/ops/validation.hpp"

namespace lamina {
namespace detail {
namespace {

// Converting would wrap or saturate, and so give a wrong number in silence.
void require_representable(const Scalar& value, DType dtype) {
  if (!is_integer(dtype) || (dtype == int64 && !is_floating(value.dtype()))) return;
  const double limit = std::ldexp(1, traits_of(dtype).digits);
  const double whole = std::trunc(value.to_double());
  if (std::isnan(whole) || whole < -limit || whole >= limit)
    fail<ValueError>("{} does not fit in {}", value.to_double(), dtype);
}

Tensor checked_fill(const char* name, const Shape& shape, const Scalar& value, DType dtype, Device device) {
  const OpScope op(name);
  op.limit_rank(rank_of(shape));
  require_valid_shape(shape);
  require_device(device);
  require_representable(value, dtype);
  return filled({shape, dtype, device}, value);
}

Tensor checked_fill_like(const char* name, const Tensor& input, const Scalar& value, std::optional<DType> dtype,
                         std::optional<Device> device) {
  const OpScope op(name, input);
  return checked_fill(name, input.shape(), value, dtype.value_or(input.dtype()), device.value_or(input.device()));
}

Tensor empty_for(std::size_t count, const Shape* shape, DType dtype, Device device) {
  require_device(device);
  if (shape == nullptr) return Dense::empty({count}, dtype);
  require_valid_rank(rank_of(*shape));
  require_valid_shape(*shape);
  if (numel_of(*shape) != static_cast<std::int64_t>(count))
    fail<ShapeError>("shape {} has {} elements, but there are {} values", *shape, numel_of(*shape), count);
  return Dense::empty(*shape, dtype);
}

void collect(const Literal& literal, const Shape& shape, std::size_t depth, std::vector<Scalar>& numbers) {
  const bool fits =
      depth == shape.size() ? literal.number.has_value() : !literal.number && std::ssize(literal.items) == shape[depth];
  if (!fits) fail<ShapeError>("the nested lists are ragged: the first ones have shape {}, and another differs", shape);
  if (literal.number) numbers.push_back(*literal.number);
  for (const Literal& item : literal.items) collect(item, shape, depth + 1, numbers);
}

Tensor from_literal(const Literal& literal, const Shape* new_shape, std::optional<DType> dtype, Device device) {
  const OpScope op("tensor");
  Shape shape;
  for (const Literal* first = &literal; !first->number; first = first->items.data()) {
    shape.push_back(std::ssize(first->items));
    if (first->items.empty()) break;
  }
  std::vector<Scalar> numbers;
  collect(literal, shape, 0, numbers);
  DType highest = numbers.empty() ? float64 : boolean;
  for (const Scalar& number : numbers) highest = promote_types(highest, number.dtype());
  return copy_numbers(numbers, new_shape != nullptr ? new_shape : &shape, dtype.value_or(highest), device);
}

// ceil((end - start) / step), without the rounding or the overflow of doubles.
std::uint64_t integer_count(std::int64_t start, std::int64_t end, std::int64_t step) {
  const auto gap = [](std::int64_t low, std::int64_t high) { return std::uint64_t(high) - std::uint64_t(low); };
  if (start == end) return 0;
  return (step > 0 ? (gap(start, end) - 1) / gap(0, step) : (gap(end, start) - 1) / gap(step, 0)) + 1;
}

}  // namespace

Tensor copy_elements(const void* elements, std::size_t count, DType stored, const Shape* shape, DType dtype,
                     Device device) {
  const OpScope op("tensor");
  const Tensor copy = empty_for(count, shape, stored, device);
  if (count > 0) std::memcpy(dense(copy).data, elements, count * size_of(stored));
  if (is_integer(dtype) && dtype < stored && !is_complex(stored))
    with_element_type(stored, [&]<class T>() {
      for (const T value : std::span(static_cast<const T*>(elements), count)) require_representable(value, dtype);
    });
  return move_to(convert(from_stored(copy), dtype), device);
}

Tensor copy_numbers(const std::vector<Scalar>& numbers, const Shape* shape, DType dtype, Device device) {
  const OpScope op("tensor");
  const Tensor copy = empty_for(numbers.size(), shape, dtype, device);
  if (is_complex(dtype) || std::ranges::any_of(numbers, is_complex, &Scalar::dtype)) {
    std::vector<std::complex<double>> values;
    values.reserve(numbers.size());
    for (const Scalar& number : numbers) values.emplace_back(number.to_double(), number.imag());
    return copy_elements(values.data(), values.size(), complex128, shape, dtype, device);
  }
  for (const Scalar& number : numbers) require_representable(number, dtype);
  with_element_type(dtype,
                    [&]<class T>() { std::ranges::transform(numbers, dense(copy).elements<T>(), scalar_as<T>); });
  return move_to(copy, device);
}

Tensor borrow_elements(const void* elements, DType dtype, const Shape& shape) {
  const OpScope op("borrow");
  op.limit_rank(rank_of(shape));
  require_valid_shape(shape);
  if (numel_of(shape) == 0) return from_stored(Dense::empty(shape, dtype));
  if (elements == nullptr) fail<ValueError>("the pointer is null, but shape {} has elements", shape);
  return from_stored(Dense::borrowed(shape, dtype, elements));
}

}  // namespace detail

using namespace detail;

Tensor tensor(Scalar value, std::optional<DType> dtype, Device device) {
  return checked_fill("tensor", {}, value, dtype.value_or(value.dtype()), device);
}
Tensor tensor(std::initializer_list<Literal> values, std::optional<DType> dtype, Device device) {
  return from_literal(Literal(values), nullptr, dtype, device);
}
Tensor tensor(std::initializer_list<Literal> values, const Shape& shape, std::optional<DType> dtype, Device device) {
  return from_literal(Literal(values), &shape, dtype, device);
}

Tensor zeros(const Shape& shape, DType dtype, Device device) { return checked_fill("zeros", shape, 0, dtype, device); }
Tensor ones(const Shape& shape, DType dtype, Device device) { return checked_fill("ones", shape, 1, dtype, device); }
Tensor full(const Shape& shape, Scalar value, std::optional<DType> dtype, Device device) {
  return checked_fill("full", shape, value, dtype.value_or(value.dtype()), device);
}

Tensor zeros_like(const Tensor& input) { return checked_fill_like("zeros_like", input, 0, none, none); }
Tensor ones_like(const Tensor& input) { return checked_fill_like("ones_like", input, 1, none, none); }
Tensor full_like(const Tensor& input, Scalar value) { return checked_fill_like("full_like", input, value, none, none); }
Tensor zeros_like(const Tensor& input, DType dtype, std::optional<Device> device) {
  return checked_fill_like("zeros_like", input, 0, dtype, device);
}
Tensor ones_like(const Tensor& input, DType dtype, std::optional<Device> device) {
  return checked_fill_like("ones_like", input, 1, dtype, device);
}
Tensor full_like(const Tensor& input, Scalar value, DType dtype, std::optional<Device> device) {
  return checked_fill_like("full_like", input, value, dtype, device);
}

Tensor eye(std::int64_t n, DType dtype, Device device) { return eye(n, n, dtype, device); }

Tensor eye(std::int64_t rows, std::int64_t columns, DType dtype, Device device) {
  const OpScope op("eye");
  require_valid_shape({rows, columns});
  require_device(device);
  return shifted_identity({{rows, columns}, dtype, device}, 0);
}

Tensor arange(Scalar end, std::optional<DType> dtype, Device device) { return arange(0, end, 1, dtype, device); }
Tensor arange(Scalar start, Scalar end, std::optional<DType> dtype, Device device) {
  return arange(start, end, 1, dtype, device);
}

Tensor arange(Scalar start, Scalar end, Scalar step, std::optional<DType> dtype, Device device) {
  const OpScope op("arange");
  require_device(device);
  const DType natural = promote_types(promote_types(start.dtype(), end.dtype()), promote_types(step.dtype(), int64));
  if (is_complex(natural)) fail<DTypeError>("start, end and step must be real");
  const double steps = (end.to_double() - start.to_double()) / step.to_double();
  const bool backwards =
      natural == int64 && start.integer() != end.integer() && (start.integer() < end.integer()) != (step.integer() > 0);
  if (!std::isfinite(steps) || !std::isfinite(step.to_double()) || steps < 0 || backwards)
    fail<ValueError>("cannot go from {} to {} in steps of {}", start.to_double(), end.to_double(), step.to_double());
  if (dtype == boolean) fail<DTypeError>("the dtype cannot be bool");

  const Shape shape{natural == int64 ? Dim(integer_count(start.integer(), end.integer(), step.integer()))
                                     : Dim(convert_element<std::int64_t>(std::ceil(steps)))};
  require_valid_shape(shape);
  if (shape[0] > 0) {
    require_representable(start, dtype.value_or(natural));
    if (dtype.value_or(natural) != int64 || natural != int64)
      require_representable(start.to_double() + double(shape[0] - 1) * step.to_double(), dtype.value_or(natural));
  }
  // One step at a time, so that at most two of the tensors are alive.
  Tensor values = convert(iota(shape, 0, device), natural == int64 ? int64 : float64);
  if (start.to_double() != 0 || step.to_double() != 1) {
    values *= step;
    values += start;
  }
  return convert(values, dtype.value_or(natural));
}

Tensor linspace(double start, double end, std::int64_t steps, DType dtype, Device device) {
  const OpScope op("linspace");
  if (steps < 0) fail<ValueError>("steps cannot be negative, got {}", steps);
  if (dtype == boolean) fail<DTypeError>("the dtype cannot be bool");
  require_valid_shape({steps});
  require_device(device);
  require_representable(start, dtype);
  require_representable(end, dtype);
  if (steps <= 1) return filled({{steps}, dtype, device}, start);

  // Each half counts from its own end, so both ends are exact.
  const auto last = static_cast<double>(steps - 1);
  const double step = (end / 2 - start / 2) / last * 2;
  const Tensor points = Dense::empty({steps}, float64);
  auto* const point = dense(points).elements<double>();
  host::parallel_for(steps, 1, [=](std::int64_t i, std::int64_t stop) {
    for (; i < std::min(stop, steps / 2); ++i) point[i] = start + static_cast<double>(i) * step;
    for (; i < stop; ++i) point[i] = end - (last - static_cast<double>(i)) * step;
  });
  return move_to(convert(points, dtype), device);
}

}  // namespace lamina
