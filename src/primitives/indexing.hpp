#pragma once

#include <optional>

#include "src/primitives/reduction.hpp"

// Indices are int64. One out of range is harmless here, and the op has a Check for it.
namespace lamina::detail {

// (operand [B..., P..., N, R...], index [B..., I...]) gives [B..., P..., I..., R...], where B has `batch_rank` axes
// and N is at `axis`: out[b, p, i, r] = operand[b, p, index[b, i], r]. Indices are clamped; N = 0 gives zeros.
struct Gather {
  std::int64_t axis;
  std::int64_t batch_rank;
};

// (operand, index, updates), with updates shaped like the Gather of the first two. It combines each update into the
// element that Gather would read. The combiner is Sum, or Max for integers and bools, so order does not matter.
// With none it sets the element. Updates that meet must then be one constant.
struct Scatter {
  std::optional<Combiner> combiner;
  std::int64_t axis;
  std::int64_t batch_rank;
  Gather place() const { return {axis, batch_rank}; }
};

// A table with no more elements along an axis is as quick to go through as to index, since it fits in registers.
inline constexpr std::int64_t max_small_table = 16;

// Whether an index reaches so little of a table that nothing should go through all of it on that account.
inline bool touches_few(const Gather& place, const Shape& table, const Shape& index) {
  return table[place.axis] > max_small_table && numel_of(sublist(index, place.batch_rank)) <= table[place.axis] / 4;
}

inline TensorType result_type(const Gather& op, const TensorType& operand, const TensorType& index) {
  return {joined(sublist(operand.shape, 0, op.axis), sublist(index.shape, op.batch_rank),
                 sublist(operand.shape, op.axis + 1)),
          operand.dtype, operand.device};
}
inline TensorType result_type(const Scatter&, const TensorType& operand, const TensorType&, const TensorType&) {
  return operand;
}

// X(primitive, name, operands, results, effect, linearity)
#define LAMINA_INDEXING_PRIMITIVES(X)   \
  X(Gather, "gather", 2, 1, None, Copy) \
  X(Scatter, "scatter", 3, 1, None, Conditional)

}  // namespace lamina::detail
