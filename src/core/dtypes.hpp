#pragma once

#include <cstdint>
#include <limits>
#include <type_traits>

#include "lamina/dtype.hpp"
#include "lamina/scalar.hpp"

namespace lamina::detail {

// Calls f.template operator()<T>() with the C++ type of the dtype's elements: pass `[&]<class T>() { ... }`.
template <class F>
decltype(auto) with_element_type(DType dtype, const F& f) {
  switch (dtype) {
    case DType::Bool: return f.template operator()<bool>();
    case DType::Int32: return f.template operator()<std::int32_t>();
    case DType::Int64: return f.template operator()<std::int64_t>();
    case DType::Float32: return f.template operator()<float>();
    case DType::Float64: break;
  }
  return f.template operator()<double>();
}

// The same for a dtype known to be floating.
template <class F>
decltype(auto) with_floating_type(DType dtype, const F& f) {
  return dtype == float32 ? f.template operator()<float>() : f.template operator()<double>();
}

// The meaning of Convert. Floats go to integers by truncation, saturating, with NaN as 0; C++ leaves that undefined.
template <class To, class From>
[[gnu::always_inline]] constexpr To convert_element(From value) {
  if constexpr (std::is_floating_point_v<From> && Integer<To>) {
    constexpr To lowest = std::numeric_limits<To>::min();
    constexpr To highest = std::numeric_limits<To>::max();
    if (value >= -static_cast<From>(lowest)) return highest;
    if (value > static_cast<From>(lowest)) return static_cast<To>(value);
    return value < 0 ? lowest : 0;
  } else {
    return static_cast<To>(value);
  }
}

template <class T>
constexpr T scalar_as(const Scalar& scalar) {
  return is_floating(scalar.dtype()) ? convert_element<T>(scalar.to_double()) : convert_element<T>(scalar.integer());
}

// size_of as a signed number, to multiply strides and offsets by.
constexpr std::int64_t element_bytes(DType dtype) { return static_cast<std::int64_t>(size_of(dtype)); }

// The higher of the two in bool < int32 < int64 < float32 < float64.
constexpr DType promote_types(DType a, DType b) { return a < b ? b : a; }

// The gap between 1 and the next value of a floating dtype.
constexpr double epsilon_of(DType dtype) {
  return dtype == float32 ? std::numeric_limits<float>::epsilon() : std::numeric_limits<double>::epsilon();
}

}  // namespace lamina::detail
