#pragma once

#include <concepts>
#include <cstdint>

#include "lamina/dtype.hpp"

namespace lamina {

// Any C++ number, as a parameter.
class Scalar {
 public:
  template <detail::Number T>
  constexpr Scalar(T value) : real_(static_cast<double>(value)), dtype_(detail::default_dtype<T>) {
    if constexpr (std::integral<T>) {
      integer_ = static_cast<std::int64_t>(value);  // NOLINT(bugprone-signed-char-misuse): an int8_t is a number.
      if (std::unsigned_integral<T> && integer_ < 0) dtype_ = float64;  // Past int64, where it would wrap.
    }
  }
  template <detail::ComplexNumber T>
  constexpr Scalar(const T& value)
      : real_(static_cast<double>(value.real())),
        imag_(static_cast<double>(value.imag())),
        dtype_(detail::default_dtype<T>) {}

  // The dtype of `tensor(value)`.
  constexpr DType dtype() const { return dtype_; }
  // Of a complex number, these are the two parts.
  constexpr double to_double() const { return real_; }
  constexpr double imag() const { return imag_; }
  // The exact value of an integer or a bool; 0 for a floating-point number.
  constexpr std::int64_t integer() const { return integer_; }

 private:
  double real_, imag_ = 0;
  std::int64_t integer_ = 0;
  DType dtype_;
};

}  // namespace lamina
