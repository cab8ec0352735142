#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <initializer_list>
#include <limits>
#include <string_view>
#include <tuple>
#include <type_traits>

#include "lamina/dtype.hpp"
#include "lamina/scalar.hpp"

namespace lamina::detail {

// As std::numeric_limits has them.
struct ElementLimits {
  template <class T, class Limits = std::numeric_limits<T>>
  static constexpr ElementLimits of() {
    static_assert(sizeof(T) <= sizeof(std::uint64_t), "constants and failed checks hold an element in one word");
    return {Limits::digits,
            Limits::max_exponent,
            Limits::max_exponent10,
            Limits::epsilon(),
            static_cast<double>(Limits::min()),
            static_cast<double>(Limits::max())};
  }

  int digits, max_exponent, max_exponent10;
  double epsilon, min, max;
};

// A row of LAMINA_DTYPES.
struct DTypeTraits : ElementLimits {
  DType dtype;
  DTypeKind kind;
  std::string_view name, c_type, c_suffix, npy_code, safetensors_name;
};

#define LAMINA_ROW(Name, constant, name, Kind, T, c_type, c_suffix, Llvm, npy_code, safetensors_name) \
  DTypeTraits{ElementLimits::of<T>(), DType::Name, DTypeKind::Kind, name, c_type, c_suffix, npy_code, safetensors_name},
inline constexpr std::array dtype_table{LAMINA_DTYPES(LAMINA_ROW)};
#undef LAMINA_ROW

inline constexpr std::size_t dtype_count = dtype_table.size();

// Those, and then the complex dtypes, which have the limits of their parts.
#define LAMINA_ROW(Name, constant, name, Kind, T, npy_code, safetensors_name) \
  DTypeTraits{ElementLimits::of<T>(), DType::Name, DTypeKind::Kind, name, "", "", npy_code, safetensors_name},
inline constexpr auto all_dtypes =
    std::apply([](const auto&... rows) { return std::array{rows..., LAMINA_COMPLEX_DTYPES(LAMINA_ROW)}; }, dtype_table);
#undef LAMINA_ROW

constexpr const DTypeTraits& traits_of(DType dtype) {
  if (static_cast<std::size_t>(dtype) >= all_dtypes.size()) fail_unknown(dtype);
  return all_dtypes[static_cast<std::size_t>(dtype)];
}

// Whether it has derivatives.
constexpr bool is_inexact(DType dtype) { return is_floating(dtype) || is_complex(dtype); }

// For a message: "int32 or int64".
std::string dtypes_of_kinds(std::initializer_list<DTypeKind> kinds);
inline std::string floating_dtypes() { return dtypes_of_kinds({DTypeKind::Floating}); }

// Calls f.template operator()<T>() with the C++ type of the dtype's elements: pass `[&]<class T>() { ... }`.
template <class F>
decltype(auto) with_element_type(DType dtype, const F& f) {
#define LAMINA_ROW(Name, constant, name, Kind, T, ...) \
  case DType::Name: return f.template operator()<T>();
  switch (dtype) {
    LAMINA_DTYPES(LAMINA_ROW)
    default: fail_unknown(dtype);
  }
#undef LAMINA_ROW
}

// The same for a dtype known to be floating.
template <class F>
decltype(auto) with_floating_type(DType dtype, const F& f) {
#define LAMINA_ROW(Name, constant, name, Kind, T, ...) \
  if (dtype == DType::Name) return f.template operator()<T>();
  LAMINA_FLOATING_DTYPES(LAMINA_ROW)
#undef LAMINA_ROW
  fail_unknown(dtype);
}

// The same for every dtype in turn.
template <class F>
void for_each_element_type(const F& f) {
#define LAMINA_ROW(Name, constant, name, Kind, T, ...) f.template operator()<T>();
  LAMINA_DTYPES(LAMINA_ROW)
#undef LAMINA_ROW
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

// The meaning of Add: bools are or-ed, and integers wrap.
template <class T>
[[gnu::always_inline]] constexpr T wrapping_sum(T a, T b) {
  if constexpr (std::same_as<T, bool>) return a || b;
  else if constexpr (std::integral<T>)
    return static_cast<T>(static_cast<std::uint64_t>(a) + static_cast<std::uint64_t>(b));
  else return a + b;
}

template <class T>
constexpr T scalar_as(const Scalar& scalar) {
  return is_inexact(scalar.dtype()) ? convert_element<T>(scalar.to_double()) : convert_element<T>(scalar.integer());
}

// size_of as a signed number, to multiply strides and offsets by.
constexpr std::int64_t element_bytes(DType dtype) { return static_cast<std::int64_t>(size_of(dtype)); }

// The dtype of a complex number's parts. Any other is its own.
constexpr DType real_dtype(DType dtype) {
#define LAMINA_ROW(Name, constant, name, Kind, T, ...) \
  if (dtype == DType::Name) return dtype_of<T>;
  LAMINA_COMPLEX_DTYPES(LAMINA_ROW)
#undef LAMINA_ROW
  return dtype;
}
// The narrowest that holds the dtype's precision, which for integers is that of float64.
constexpr DType complex_dtype(DType dtype) { return real_dtype(dtype) == float32 ? complex64 : complex128; }

// The later of the two in the table, but with the higher precision of a floating and a complex one.
constexpr DType promote_types(DType a, DType b) {
  const auto [low, high] = a < b ? std::array{a, b} : std::array{b, a};
  return low == float64 && high == complex64 ? complex128 : high;
}

// The gap between 1 and the next value of a floating dtype.
constexpr double epsilon_of(DType dtype) { return traits_of(dtype).epsilon; }

// Past this, a square or its inverse is near the end of a floating dtype's range: 1e18 for float32, 1e150 for float64.
inline double square_limit_of(DType dtype) {
  const int exponent = traits_of(dtype).max_exponent10 * 49 / 100;
  return std::pow(10.0, exponent);
}

// Whether it is floating, and float64 can hold its long sums with digits to spare.
constexpr bool is_narrow_float(DType dtype) { return is_floating(dtype) && size_of(dtype) < size_of(float64); }

}  // namespace lamina::detail
