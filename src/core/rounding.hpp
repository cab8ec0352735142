#pragma once

#include <concepts>
#include <type_traits>

// For a count that is not negative, and a unit that is positive.
namespace lamina::detail {

// How many units it takes to hold the count.
template <std::integral T>
constexpr T ceil_div(T count, std::type_identity_t<T> unit) {
  return (count + unit - 1) / unit;
}

template <std::integral T>
constexpr T round_up(T count, std::type_identity_t<T> unit) {
  return ceil_div(count, unit) * unit;
}

}  // namespace lamina::detail
