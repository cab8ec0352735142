#pragma once

#include <cstdint>
#include <optional>
#include <utility>
#include <variant>

#include "lamina/tensor.hpp"

namespace lamina {

// Python's start:stop:step. Negative bounds count from the end, and the step is positive.
struct Slice {
  std::optional<std::int64_t> start;
  std::optional<std::int64_t> stop;
  std::int64_t step = 1;
};

inline Slice slice(std::optional<std::int64_t> start = none, std::optional<std::int64_t> stop = none,
                   std::int64_t step = 1) {
  return {start, stop, step};
}

struct Ellipsis {};
inline constexpr Ellipsis ellipsis{};

// One entry of `x(...)`: an integer, a slice, `none` for a new axis, `ellipsis`, or an integer or bool tensor.
class Index {
 public:
  using Value = std::variant<std::int64_t, Slice, std::nullopt_t, Ellipsis, Tensor>;

  template <detail::Integer T>
  Index(T position) : value_(static_cast<std::int64_t>(Dim(position))) {}
  Index(Slice range) : value_(range) {}
  Index(std::nullopt_t new_axis) : value_(new_axis) {}
  Index(Ellipsis rest) : value_(rest) {}
  Index(Tensor indices) : value_(std::move(indices)) {}

  const Value& value() const { return value_; }

 private:
  Value value_;
};

}  // namespace lamina
