#pragma once

#include "transforms/taylor/series.hpp"

namespace lamina::detail {

// The rules of Eigh and Svd leave out how the vectors of a repeated value turn into each other. This puts NaN into the
// terms that depend on that: those of the vectors, and from the second on those of the values.
void spoil_at_repeated_values(const Primitive& decomposition, const Shape& matrices, SeriesList& results);

}  // namespace lamina::detail
