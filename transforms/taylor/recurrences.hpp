#pragma once

#include "transforms/taylor/series.hpp"

// The primitives whose terms follow directly from earlier ones: linear maps, products, and the inverses of products.
namespace lamina::detail {

using SeriesRefs = SmallVector<const Series*, 4>;

bool has_recurrence(const Primitive& primitive, const Flags& varies);

// The term of the result that comes after those in y. The operands have theirs up to that one.
Tangent next_term(const Primitive& primitive, const SeriesRefs& operands, const Series& y);

}  // namespace lamina::detail
