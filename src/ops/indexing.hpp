#pragma once

#include "src/ops/shape.hpp"

// The steps that the indexing ops are made of.
namespace lamina::detail {

enum class Negative : std::uint8_t { IsAnError, CountsFromEnd };

// An integer tensor as int64 positions in [0, size), with a Check that names the index, the dim and the size.
Tensor checked_indices(const Tensor& index, std::int64_t axis, std::int64_t size, Negative negative);

// A number or a 0-d tensor, as a tensor of the given type.
Tensor checked_fill(const Operand& value, const TensorType& type);

// A copy of `table` in which the elements that bind(place, table, index) reads are set to `updates`, or increased by
// them. Of several writes to one element the last wins, and only it has a derivative.
Tensor write_at(const Gather& place, const Tensor& table, const Tensor& index, const Tensor& updates, bool accumulate);

// A copy of x with a region set to `values`, which has the region's shape.
Tensor write_region(const Tensor& x, const Region& region, const Tensor& values);

// x with `values` where a bool vector is true along `axis`.
Tensor write_where(const Tensor& x, std::int64_t axis, const Tensor& chosen, const Tensor& values);

// The row-major positions of the first `count` true elements of a mask. Past the last one they are arbitrary.
Tensor true_positions(const Tensor& mask, std::int64_t count);
// All of them, which takes reading the mask. `way_out` ends the message if it is batched or recorded.
Tensor all_true_positions(const Tensor& mask, std::string_view way_out);

}  // namespace lamina::detail
