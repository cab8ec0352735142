#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <vector>

#include "lamina/tensor.hpp"

namespace lamina {
namespace detail {

// A number, or a braced list of literals, as written in a call of `tensor`.
struct Literal {
  template <AnyNumber T>
  Literal(T value) : number(value) {}
  Literal(std::initializer_list<Literal> list) : items(list) {}

  std::optional<Scalar> number;
  std::vector<Literal> items;
};

template <class Range>
concept NumberRange = AnyNumber<RangeValue<Range>>;

// Copies `count` elements stored as `stored`. With no shape, the result is a vector.
Tensor copy_elements(const void* elements, std::size_t count, DType stored, const Shape* shape, DType dtype,
                     Device device);
Tensor copy_numbers(const std::vector<Scalar>& numbers, const Shape* shape, DType dtype, Device device);
Tensor borrow_elements(const void* elements, DType dtype, const Shape& shape);

template <NumberRange Range>
Tensor copy_range(const Range& values, const Shape* shape, std::optional<DType> dtype, Device device) {
  using T = RangeValue<Range>;
  const DType wanted = dtype.value_or(default_dtype<T>);
  if constexpr (Element<T> && requires { std::data(values); }) {
    return copy_elements(std::data(values), std::size(values), dtype_of<T>, shape, wanted, device);
  } else {
    std::vector<Scalar> numbers;
    if constexpr (requires { std::size(values); }) numbers.reserve(std::size(values));
    for (const T value : values) numbers.emplace_back(value);
    return copy_numbers(numbers, shape, wanted, device);
  }
}

}  // namespace detail

// Unless a dtype is given, the C++ type decides: bool, int64 for any integer, float32 for float, float64 for double,
// and complex64 or complex128 for a std::complex of those.
Tensor tensor(Scalar value, std::optional<DType> dtype = none, Device device = cpu);
Tensor tensor(std::initializer_list<detail::Literal> values, std::optional<DType> dtype = none, Device device = cpu);
Tensor tensor(std::initializer_list<detail::Literal> values, const Shape& shape, std::optional<DType> dtype = none,
              Device device = cpu);

// Copies a range of numbers: as a vector, or row-major into `shape`.
template <detail::NumberRange Range>
Tensor tensor(const Range& values, std::optional<DType> dtype = none, Device device = cpu) {
  return detail::copy_range(values, nullptr, dtype, device);
}
template <detail::NumberRange Range>
Tensor tensor(const Range& values, const Shape& shape, std::optional<DType> dtype = none, Device device = cpu) {
  return detail::copy_range(values, &shape, dtype, device);
}

// Uses row-major CPU memory without a copy. It must outlive, and not change under, any tensor made from it.
template <detail::Element T>
Tensor borrow(const T* elements, const Shape& shape) {
  return detail::borrow_elements(elements, detail::dtype_of<T>, shape);
}

Tensor zeros(const Shape& shape, DType dtype = float64, Device device = cpu);
Tensor ones(const Shape& shape, DType dtype = float64, Device device = cpu);
Tensor full(const Shape& shape, Scalar value, std::optional<DType> dtype = none, Device device = cpu);
Tensor zeros_like(const Tensor& input);
Tensor ones_like(const Tensor& input);
Tensor full_like(const Tensor& input, Scalar value);
Tensor zeros_like(const Tensor& input, DType dtype, std::optional<Device> device = none);
Tensor ones_like(const Tensor& input, DType dtype, std::optional<Device> device = none);
Tensor full_like(const Tensor& input, Scalar value, DType dtype, std::optional<Device> device = none);

Tensor eye(std::int64_t n, DType dtype = float64, Device device = cpu);
Tensor eye(std::int64_t rows, std::int64_t columns, DType dtype = float64, Device device = cpu);

// start, start + step, ... short of end. The dtype is int64 if all the arguments are integers.
Tensor arange(Scalar end, std::optional<DType> dtype = none, Device device = cpu);
Tensor arange(Scalar start, Scalar end, std::optional<DType> dtype = none, Device device = cpu);
Tensor arange(Scalar start, Scalar end, Scalar step, std::optional<DType> dtype = none, Device device = cpu);

// `steps` evenly spaced values, both ends included.
Tensor linspace(double start, double end, std::int64_t steps, DType dtype = float64, Device device = cpu);

}  // namespace lamina
