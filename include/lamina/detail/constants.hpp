#pragma once

#include <concepts>
#include <type_traits>
#include <utility>

// How an lm::constant gets from the caller, through any number of transforms, to the user's function.
namespace lamina::detail {

template <class T>
struct Constant {
  T value;

  bool operator==(const Constant&) const = default;
};

template <class T>
const T& unwrap_constant(const T& argument) {
  return argument;  // NOLINT(bugprone-return-const-ref-from-parameter): it is used within the call.
}
template <class T>
const T& unwrap_constant(const Constant<T>& argument) {
  return argument.value;
}

template <class T>
using Unwrapped = std::remove_cvref_t<decltype(unwrap_constant(std::declval<const T&>()))>;

// A function that ends in a jit, and so refuses a bare floating-point argument.
template <class F>
inline constexpr bool wants_constants = false;

template <class Call>
struct WantingConstants : Call {};
template <class Call>
inline constexpr bool wants_constants<WantingConstants<Call>> = true;

// `call`, which hands its arguments to an F, as what a transform of F returns.
template <class F, class Call>
auto transform_of(Call call) {
  if constexpr (wants_constants<F>) return WantingConstants<Call>{std::move(call)};
  else return call;
}

// f as a function of arguments that have been unwrapped.
template <class F>
decltype(auto) on_unwrapped(const F& f) {
  if constexpr (wants_constants<F>) {
    return [&f](const auto&... args) {
      [[maybe_unused]] const auto wrap = []<class T>(const T& argument) -> decltype(auto) {
        if constexpr (std::floating_point<T>) return Constant<T>{argument};
        else return argument;
      };
      return f(wrap(args)...);
    };
  } else {
    return f;
  }
}

template <class F>
using OnUnwrapped = std::remove_cvref_t<decltype(on_unwrapped(std::declval<const F&>()))>;

}  // namespace lamina::detail
