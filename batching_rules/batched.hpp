#pragma once

#include <cstdint>
#include <optional>

#include "src/ops/building_blocks.hpp"

// A batching rule moves axes and binds its primitive once; it never loops over examples. The layer calls one only when
// some operand is batched. `size` is the number of examples, which may be 0.
namespace lamina::detail {

// The examples lie along `axis` of `value`. With no axis they all share the value.
struct Batched {
  Tensor value;
  std::optional<std::int64_t> axis{};

  Shape example_shape() const { return axis ? erased(value.shape(), *axis) : value.shape(); }
  // Where an axis of one example lies in `value`.
  std::int64_t physical(std::int64_t example_axis) const {
    return axis && *axis <= example_axis ? example_axis + 1 : example_axis;
  }
};

// The operands of a variadic primitive, or the results of one that has several.
using BatchedList = SmallVector<Batched, 3>;

// The value with its examples along `axis`. A shared value is repeated, without a copy.
inline Tensor batch_at(const Batched& x, std::int64_t size, std::int64_t axis) {
  if (x.axis) return move_axis(x.value, *x.axis, axis);
  return unreduce(x.value, inserted(x.value.shape(), axis, size), {axis});
}

inline Tensor batch_first(const Batched& x, std::int64_t size) { return batch_at(x, size, 0); }

// The rule for a primitive that takes leading batch axes on all its operands and results.
inline BatchedList bind_batch_first(const Primitive& primitive, std::int64_t size, const BatchedList& operands) {
  TensorList inputs;
  for (const Batched& operand : operands) inputs.push_back(batch_first(operand, size));
  BatchedList results;
  for (Tensor& result : bind_all(primitive, inputs)) results.push_back({std::move(result), 0});
  return results;
}

}  // namespace lamina::detail
