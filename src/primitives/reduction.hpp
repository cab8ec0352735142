#pragma once

#include <array>

#include "src/primitives/signature.hpp"

namespace lamina::detail {

// An associative way to combine elements; over none, each gives its identity. Max and Min pass NaN on. Bools take only
// these two, as `any` and `all`. LogSumExp and Norm (the root of the sum of squares) take only floats, and overflow
// only if their result does.
enum class Combiner : std::uint8_t { Sum, Prod, Max, Min, LogSumExp, Norm };

inline std::string_view name_of(Combiner combiner) {
  static constexpr std::array names{"sum", "prod", "max", "min", "logsumexp", "norm"};
  return names[static_cast<std::size_t>(combiner)];
}

// Combines along the axes, which ascend, and drops them. The dtype stays.
struct Reduce {
  Combiner combiner;
  Axes axes;
};

// The position of the first Max or Min, or of the first NaN, along an axis that is not empty. It drops the axis.
struct ArgReduce {
  Combiner combiner;
  std::int64_t axis;
};

// Element i combines elements 0 to i, or in reverse i to the last. The combiner is Sum, Prod, Max or LogSumExp.
struct Cumulative {
  Combiner combiner;
  std::int64_t axis;
  bool reverse;
};

// (a, b), floats, gives y[0] = b[0] and y[i + 1] = a[i] y[i] + b[i + 1]; in reverse, y[i] = a[i] y[i + 1] + b[i].
// b is not empty along the axis, and a is one shorter. It is linear in b, and the two directions are transposes.
struct Recurrence {
  std::int64_t axis;
  bool reverse;
};

// Elements `first` to `first + count - 1` of the permutation that sorts along the axis. The sort is stable, NaN is the
// largest value, and -0 equals 0.
struct ArgSort {
  static constexpr bool has_lowering = true;
  std::int64_t axis;
  bool descending;
  std::int64_t first, count;
  LoopAxes loop_axes(std::int64_t rank) const { return {axis, rank - axis - 1}; }
  ArgSort batched(std::int64_t /*size*/) const { return {axis + 1, descending, first, count}; }
};

// (sorted [B..., n], values [B..., m]), of one dtype, gives how many of a row are below each value; with `right`, how
// many are not above it. NaN is the largest value.
struct SearchSorted {
  bool right;
};

inline TensorType result_type(const Reduce& op, const TensorType& x) {
  return {picked(x.shape, other_axes(op.axes, rank_of(x.shape))), x.dtype, x.device};
}
inline TensorType result_type(const ArgReduce& op, const TensorType& x) {
  return {erased(x.shape, op.axis), int64, x.device};
}
inline TensorType result_type(const Cumulative&, const TensorType& x) { return x; }
inline TensorType result_type(const Recurrence&, const TensorType&, const TensorType& b) { return b; }
inline TensorType result_type(const ArgSort& op, const TensorType& x) {
  return {replaced(x.shape, op.axis, op.count), int64, x.device};
}
inline TensorType result_type(const SearchSorted&, const TensorType&, const TensorType& values) {
  return {values.shape, int64, values.device};
}

// X(primitive, name, operands, results, effect, linearity)
#define LAMINA_REDUCTION_PRIMITIVES(X)                   \
  X(Reduce, "reduce", 1, 1, None, Conditional)           \
  X(ArgReduce, "arg_reduce", 1, 1, None, Constant)       \
  X(Cumulative, "cumulative", 1, 1, None, Conditional)   \
  X(Recurrence, "recurrence", 2, 1, None, InLastOperand) \
  X(ArgSort, "argsort", 1, 1, None, Constant)            \
  X(SearchSorted, "searchsorted", 2, 1, None, Constant)

}  // namespace lamina::detail
