#pragma once

// Makes Real a scalar type of Sophus. Include it before Sophus's headers.
#ifdef SOPHUS_ENSURE
#error "lamina: include <lamina/sophus.hpp> before Sophus's headers, which would abort on a path that no input takes"
#endif

#include <sophus/common.hpp>
#include <string>
#include <string_view>

#include "lamina/eigen.hpp"

namespace lamina::detail::sophus {

// Without the values that Sophus would print.
inline std::string message_of(std::string_view description) {
  description = description.substr(0, description.find_first_of("{\n"));
  return "Sophus: " + std::string(description.substr(0, description.find_last_not_of(":( ") + 1));
}

// Whether Sophus may go on. A condition on Reals becomes a check, which does not fork.
inline bool ensure(const Bool& holds, const char* description) {
  if (!is_known(holds) || !holds) check(holds.tensor(), message_of(description));
  return true;
}
inline bool ensure(bool holds, const char* description) {
  if (!holds && is_under_transform()) throw ValueError(message_of(description));
  return holds;
}

}  // namespace lamina::detail::sophus

#undef SOPHUS_ENSURE
#define SOPHUS_ENSURE(expr, description, ...)                       \
  do {                                                              \
    if (!::lamina::detail::sophus::ensure((expr), description))     \
      SOPHUS_ENSURE_FAILED(description __VA_OPT__(, ) __VA_ARGS__); \
  } while (false)
