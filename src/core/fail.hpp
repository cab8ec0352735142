#pragma once

#include <fmt/core.h>

#include <concepts>
#include <exception>
#include <iterator>
#include <string>
#include <utility>

#include "lamina/errors.hpp"
#include "lamina/tensor.hpp"

namespace lamina::detail {

// The function that the user called, for messages. See OpScope.
inline constinit thread_local const char* current_op = nullptr;

// "float64[2, 3]"
std::string to_string(const TensorType& type);
// Puts the current op's name in front.
std::string error_message(std::string_view problem);

template <class T>
concept PrintedByLamina =
    std::same_as<T, IntList> || std::same_as<T, DType> || std::same_as<T, Device> || std::same_as<T, TensorType>;

template <class T>
decltype(auto) printable(const T& value) {
  using lamina::to_string;
  if constexpr (PrintedByLamina<T>) return to_string(value);
  else if constexpr (std::same_as<T, Dim>) return static_cast<std::int64_t>(value);
  else return value;
}

template <class... Args>
using FormatString = fmt::format_string<decltype(printable(std::declval<const Args&>()))...>;

// fmt::format that also takes shapes, dims, dtypes, devices and tensor types. The string grows here and not
// inside fmt, so that running out of memory is a DeviceError.
template <class... Args>
std::string text(FormatString<Args...> format, const Args&... args) {
  std::string out;
  fmt::format_to(std::back_inserter(out), format, printable(args)...);
  return out;
}

// Who hears of this thread's errors as they are thrown: lamina::mpi, which passes them on to the other ranks.
using ErrorListener = void (*)(const std::exception_ptr&) noexcept;
inline constinit thread_local ErrorListener error_listener = nullptr;
inline constinit thread_local bool errors_are_held = false;  // See with_errors_held.

template <std::derived_from<Error> E>
void announce(const E& error) {
  if (error_listener != nullptr && !errors_are_held) error_listener(std::make_exception_ptr(error));
}

template <std::derived_from<Error> E>
[[noreturn]] void announce_and_throw(E error) {
  announce(error);
  throw error;  // NOLINT(misc-throw-by-value-catch-by-reference)
}

[[noreturn]] void announce_and_rethrow(const std::exception_ptr& error);

// Throws E with "<current op>: <text>".
template <std::derived_from<Error> E, class... Args>
[[noreturn, gnu::cold, gnu::noinline]] void fail(FormatString<Args...> format, const Args&... args) {
  announce_and_throw(E(error_message(text<Args...>(format, args...))));
}

// Sets a variable until the end of the scope.
template <class T>
class ScopedValue {
 public:
  ScopedValue(T& variable, std::type_identity_t<T> value)
      : variable_(variable), saved_(std::exchange(variable, std::move(value))) {}
  ScopedValue(const ScopedValue&) = delete;
  ScopedValue& operator=(const ScopedValue&) = delete;
  ~ScopedValue() { variable_ = saved_; }

 private:
  T& variable_;
  T saved_;
};

// Calls f, which may catch errors. The listener hears only of an exception that leaves it, of whatever type.
template <std::invocable F>
decltype(auto) with_errors_held(const F& f) {
  try {
    const ScopedValue holding(errors_are_held, true);
    return f();
  } catch (...) {
    announce_and_rethrow(std::current_exception());
  }
}

// Names errors after `name` whatever was named before. A null name suits calls of the user's own code.
class ErrorContext : ScopedValue<const char*> {
 public:
  explicit ErrorContext(const char* name) : ScopedValue(current_op, name) {}
};

}  // namespace lamina::detail
