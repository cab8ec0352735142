#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <string>
#include <type_traits>

#include "lamina/detail/dtype_table.hpp"

namespace lamina {

// The element type of a tensor. More will be added, so do not rely on the numeric values.
#define LAMINA_ROW(Name, ...) Name,
enum class DType : std::uint8_t { LAMINA_ALL_DTYPES(LAMINA_ROW) };
#undef LAMINA_ROW

// boolean, int32, int64, float32, float64, complex64, complex128
#define LAMINA_ROW(Name, constant, ...) inline constexpr DType constant = DType::Name;
LAMINA_ALL_DTYPES(LAMINA_ROW)
#undef LAMINA_ROW

namespace detail {

// In the order of promotion.
enum class DTypeKind : std::uint8_t { Bool, Integer, Floating, Complex };

// For a number that was cast to a DType and names none.
[[noreturn]] void fail_unknown(DType dtype);

[[gnu::always_inline]] constexpr bool has_kind(DType dtype, DTypeKind kind) {
#define LAMINA_ROW(Name, constant, name, Kind, ...) \
  if (dtype == DType::Name) return kind == DTypeKind::Kind;
  LAMINA_ALL_DTYPES(LAMINA_ROW)
#undef LAMINA_ROW
  return false;
}

}  // namespace detail

constexpr bool is_floating(DType dtype) { return detail::has_kind(dtype, detail::DTypeKind::Floating); }
constexpr bool is_integer(DType dtype) { return detail::has_kind(dtype, detail::DTypeKind::Integer); }
constexpr bool is_complex(DType dtype) { return detail::has_kind(dtype, detail::DTypeKind::Complex); }

// Bytes per element.
constexpr std::size_t size_of(DType dtype) {
#define LAMINA_ROW(Name, constant, name, Kind, T, ...) \
  if (dtype == DType::Name) return sizeof(T) * (is_complex(DType::Name) ? 2 : 1);
  LAMINA_ALL_DTYPES(LAMINA_ROW)
#undef LAMINA_ROW
  detail::fail_unknown(dtype);
}

std::string to_string(DType dtype);
std::ostream& operator<<(std::ostream& out, DType dtype);

namespace detail {

template <class T>
concept Number = std::is_arithmetic_v<T>;

// std::complex, told by its members, since its header is slow to compile.
template <class T>
concept ComplexNumber = std::floating_point<typename T::value_type> &&
                        sizeof(T) == 2 * sizeof(typename T::value_type) && requires(const T& z) {
                          { z.real() } -> std::same_as<typename T::value_type>;
                          { z.imag() } -> std::same_as<typename T::value_type>;
                        };

template <class T>
concept AnyNumber = Number<T> || ComplexNumber<T>;

template <class T>
concept Integer = std::integral<T> && !std::same_as<T, bool>;

template <class T, class U>
concept SameLayout =
    std::same_as<T, U> || (std::signed_integral<T> && std::signed_integral<U> && sizeof(T) == sizeof(U));

template <class T, DTypeKind kind, class U>
concept ElementOfRow = (kind != DTypeKind::Complex && SameLayout<T, U>) ||
                       (kind == DTypeKind::Complex && ComplexNumber<T> && std::same_as<typename T::value_type, U>);

// A C++ type with the layout of some dtype's elements.
#define LAMINA_ROW(Name, constant, name, Kind, U, ...) || ElementOfRow<T, DTypeKind::Kind, U>
template <class T>
concept Element = false LAMINA_ALL_DTYPES(LAMINA_ROW);  // NOLINT(readability-simplify-boolean-expr)
#undef LAMINA_ROW

// The dtype whose elements are laid out as T.
#define LAMINA_ROW(Name, constant, name, Kind, U, ...) \
  if constexpr (ElementOfRow<T, DTypeKind::Kind, U>) return DType::Name;
template <Element T>
inline constexpr DType dtype_of = [] { LAMINA_ALL_DTYPES(LAMINA_ROW) }();
#undef LAMINA_ROW

// The dtype that a C++ number is copied into: every integer gives int64, and a long double gives float64.
template <AnyNumber T>
inline constexpr DType default_dtype = [] {
  if constexpr (Element<T> && !Integer<T>) return dtype_of<T>;
  if constexpr (ComplexNumber<T>) return complex128;
  return Integer<T> ? int64 : float64;
}();

}  // namespace detail
}  // namespace lamina
