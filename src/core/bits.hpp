#pragma once

#include <cstdint>
#include <cstring>
#include <string>

#include "src/core/dtypes.hpp"

// An element of any dtype in the low bytes of a word, as constants and failed checks hold it.
namespace lamina::detail {

template <Element T>
std::uint64_t to_bits(T value) {
  std::uint64_t bits = 0;
  std::memcpy(&bits, &value, sizeof value);
  return bits;
}

template <Element T>
T from_bits(std::uint64_t bits) {
  T value;
  std::memcpy(&value, &bits, sizeof value);
  return value;
}

inline std::uint64_t bits_of(const Scalar& value, DType dtype) {
  return with_element_type(dtype, [&]<class T>() { return to_bits(scalar_as<T>(value)); });
}

inline std::uint64_t bits_at(const std::byte* element, DType dtype) {
  std::uint64_t bits = 0;
  std::memcpy(&bits, element, size_of(dtype));
  return bits;
}

inline Scalar value_of(std::uint64_t bits, DType dtype) {
  return with_element_type(dtype, [&]<class T>() { return Scalar(from_bits<T>(bits)); });
}

std::string number_text(std::uint64_t bits, DType dtype);

}  // namespace lamina::detail
