#pragma once

#include <cstdint>
#include <optional>
#include <utility>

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

namespace detail {

// What an Index holds. The kind says which of the other fields counts.
struct IndexEntry {
  enum class Kind : std::uint8_t { Position, Range, NewAxis, Rest, Indices };

  Kind kind;
  std::int64_t position = 0;
  Slice range{};
  Tensor indices{};
};

inline const IndexEntry& entry_of(const Index& index);

}  // namespace detail

// One entry of `x(...)`: an integer, a slice, `none` for a new axis, `ellipsis`, or an integer or bool tensor.
class Index {
  using Kind = detail::IndexEntry::Kind;

 public:
  template <detail::Integer T>
  Index(T position) : entry_{.kind = Kind::Position, .position = Dim(position)} {}
  Index(Slice range) : entry_{.kind = Kind::Range, .range = range} {}
  Index(std::nullopt_t /*none*/) : entry_{.kind = Kind::NewAxis} {}
  Index(Ellipsis /*rest*/) : entry_{.kind = Kind::Rest} {}
  Index(Tensor indices) : entry_{.kind = Kind::Indices, .indices = std::move(indices)} {}

 private:
  friend const detail::IndexEntry& detail::entry_of(const Index& index);

  detail::IndexEntry entry_;
};

inline const detail::IndexEntry& detail::entry_of(const Index& index) { return index.entry_; }

}  // namespace lamina
