#pragma once

#include <array>
#include <cstdint>
#include <exception>
#include <string>

namespace lamina::detail {

// A text that MPI_MAX carries from the lowest rank that has one to all: each byte has that rank's priority above it.
class Report {
 public:
  Report() = default;
  Report(std::int64_t rank, const std::string& text);
  // The text holds the exception's type and message.
  static Report of_error(std::int64_t rank, const std::exception_ptr& error);

  std::int64_t rank() const;
  std::string text() const;
  // What of_error was given, with the rank behind its message. A type that is not lamina's has become Error.
  std::exception_ptr error() const;

  std::array<std::int64_t, 1024> words{};
};

}  // namespace lamina::detail
