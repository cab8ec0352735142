#pragma once

#include <cstdint>
#include <initializer_list>
#include <iosfwd>
#include <iterator>
#include <optional>
#include <string>
#include <type_traits>
#include <vector>

#include "lamina/detail/small_vector.hpp"
#include "lamina/dtype.hpp"

namespace lamina {

// "No value": an open slice bound, a new axis in an index, an argument that vmap shares, an optional left out.
inline constexpr std::nullopt_t none = std::nullopt;

// A dimension or a size: any integer but a bool, so that `sum(x, true)` does not compile.
class Dim {
 public:
  template <detail::Integer T>
  constexpr Dim(T value) : value_(static_cast<std::int64_t>(value)) {
    if (std::is_unsigned_v<T> && value_ < 0) value_ = INT64_MAX;  // A huge size_t must not count from the end.
  }

  constexpr operator std::int64_t() const { return value_; }

 private:
  std::int64_t value_;
};

namespace detail {

template <class Range>
using RangeValue = std::iter_value_t<decltype(std::begin(std::declval<const Range&>()))>;

}  // namespace detail

// A list of std::int64_t with the interface of a vector, made from one integer, a braced list or a range of them.
// `none` gives the empty list.
class IntList : private detail::SmallVector<std::int64_t, 6> {
 public:
  using SmallVector::size, SmallVector::empty, SmallVector::data, SmallVector::begin, SmallVector::end;
  using SmallVector::value_type, SmallVector::iterator, SmallVector::const_iterator;
  using SmallVector::operator[], SmallVector::front, SmallVector::back;
  using SmallVector::append, SmallVector::emplace_back, SmallVector::insert, SmallVector::push_back;
  using SmallVector::clear, SmallVector::erase, SmallVector::pop_back, SmallVector::reserve, SmallVector::resize;

  IntList() noexcept {}  // NOLINT(modernize-use-equals-default): `= default` would zero the buffer.
  IntList(std::initializer_list<Dim> values) { append(values); }
  IntList(std::nullopt_t /*none*/) {}
  IntList(Dim value) { push_back(value); }
  template <detail::Integer T>
  IntList(T value) : IntList(Dim(value)) {}
  template <class Range>
    requires detail::Integer<detail::RangeValue<Range>>
  IntList(const Range& values) {
    for (const auto value : values) push_back(Dim(value));
  }
  template <std::input_iterator Iterator>
  IntList(Iterator first, Iterator last) : SmallVector(first, last) {}
  // Explicit, or a braced pair with a bool or a floating-point number in it would land here.
  explicit IntList(std::size_t count, std::int64_t value) : SmallVector(count, value) {}

  operator std::vector<std::int64_t>() const { return {begin(), end()}; }

  friend bool operator==(const IntList& a, const IntList& b) {
    if (a.size() != b.size()) return false;
    for (std::size_t i = 0; i < a.size(); ++i)
      if (a[i] != b[i]) return false;
    return true;
  }
};

using Shape = IntList;
using Dims = IntList;

// "[2, 3]"
std::string to_string(const IntList& list);
std::ostream& operator<<(std::ostream& out, const IntList& list);

}  // namespace lamina
