#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <string>
#include <type_traits>

namespace lamina {

// The element type of a tensor. More will be added, so do not rely on the numeric values.
enum class DType : std::uint8_t { Bool, Int32, Int64, Float32, Float64 };

inline constexpr DType boolean = DType::Bool;
inline constexpr DType int32 = DType::Int32;
inline constexpr DType int64 = DType::Int64;
inline constexpr DType float32 = DType::Float32;
inline constexpr DType float64 = DType::Float64;

constexpr bool is_floating(DType dtype) { return dtype == float32 || dtype == float64; }
constexpr bool is_integer(DType dtype) { return dtype == int32 || dtype == int64; }

// Bytes per element.
constexpr std::size_t size_of(DType dtype) {
  if (dtype == boolean) return 1;
  return dtype == int32 || dtype == float32 ? 4 : 8;
}

std::string to_string(DType dtype);
std::ostream& operator<<(std::ostream& out, DType dtype);

namespace detail {

template <class T>
concept Number = std::is_arithmetic_v<T>;

template <class T>
concept Integer = std::integral<T> && !std::same_as<T, bool>;

// A C++ type with the layout of some dtype's elements.
template <class T>
concept Element = std::same_as<T, bool> || std::same_as<T, float> || std::same_as<T, double> ||
                  (std::signed_integral<T> && (sizeof(T) == 4 || sizeof(T) == 8));

// The dtype that a C++ number is copied into: every integer gives int64.
template <Number T>
inline constexpr DType default_dtype = [] {
  if (std::integral<T>) return std::same_as<T, bool> ? boolean : int64;
  return std::same_as<T, float> ? float32 : float64;
}();

// The dtype whose elements are laid out as T.
template <Element T>
inline constexpr DType dtype_of = Integer<T> && sizeof(T) == 4 ? int32 : default_dtype<T>;

}  // namespace detail
}  // namespace lamina
