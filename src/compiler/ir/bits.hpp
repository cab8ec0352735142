#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "src/core/dtypes.hpp"

// An element of any dtype as the payload of a Constant.
namespace lamina::detail::compiler {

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

}  // namespace lamina::detail::compiler
