#pragma once

#include <functional>

#include "lamina/tensor.hpp"
#include "transforms/sparse/pattern.hpp"

namespace lamina::detail::sparse {

inline constexpr Line no_slot = -1;

// The same terms for each of some elements, and the entry of a matrix that each is added to.
struct Terms {
  std::int64_t elements;
  Line count;
  Lines slots;                                       // [elements, count]
  std::function<Tensor(const Lines& terms)> values;  // [elements, terms]
};

// In a recording, the vector of the entries. Terms that fill a stretch of it in order are written there with no index.
Tensor summed_into_slots(std::vector<Terms> all, Line entries, DType dtype);

// A recorded int64 of these numbers, which is stored as int32.
Tensor recorded_index(const Lines& numbers, const Shape& shape);

}  // namespace lamina::detail::sparse
