#pragma once

#include <concepts>
#include <optional>
#include <source_location>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "lamina/detail/flattened.hpp"

namespace lamina {
namespace detail {

void watch_for_nans(FunctionRef<void()> f, const std::source_location& origin);

// A tensor, or text that is fixed when print is called.
struct Printed {
  Printed(Tensor value) : tensor(std::move(value)), is_tensor(true) {}
  template <class T>
    requires requires(const T& number) {
      { number.tensor() } -> std::same_as<Tensor>;
    }
  Printed(const T& number) : Printed(number.tensor()) {}
  template <AnyNumber T>
  Printed(T number) : Printed(Scalar(number)) {}
  template <std::convertible_to<std::string_view> T>
  Printed(const T& words) : text(std::string_view(words)) {}
  explicit Printed(const Scalar& number);

  Tensor tensor;
  bool is_tensor = false;
  std::string text;
};

void flat_print(std::string_view format, const std::vector<Printed>& arguments);

}  // namespace detail

// f, but the first op in it that makes a NaN is a ValueError, which names the op, its operands and the caller's line.
// So is the first that makes one in a derivative, be that taken inside f or of the result.
template <class F = detail::UnaryFunction>
auto debug_nans(F f, std::source_location origin = std::source_location::current()) {
  return [f = detail::copyable(std::move(f)), origin]<class... Args>
    requires std::invocable<const F&, const Args&...>
  (const Args&... args) {
    if constexpr (std::is_void_v<std::invoke_result_t<const F&, const Args&...>>) {
      detail::watch_for_nans([&] { f(args...); }, origin);
    } else {
      std::optional<decltype(detail::call(f, args...))> result;
      detail::watch_for_nans([&] { result.emplace(detail::call(f, args...)); }, origin);
      return std::move(*result);
    }
  };
}

// Writes a line to std::cout when the code runs, with each {} replaced by the next argument: a Tensor, a Real, a Bool,
// a number or a string. Under vmap there is a line for each example. {{ and }} stand for braces.
template <std::convertible_to<detail::Printed>... Args>
void print(std::string_view format, const Args&... args) {
  detail::flat_print(format, {detail::Printed(args)...});
}

}  // namespace lamina
