#include "transforms/sparse/dependence.hpp"

namespace lamina::detail::sparse {

// Each element depends on both parts of its whole line.
Tensor Dependence::rule(const Fft& op, const Facts& x) {
  const Shape shape = result_type(op, type_of(x.sets)).shape;
  return unreduce(sums_along(x.sets, op.line_axes(x.sets.ndim())), shape, op.line_axes(rank_of(shape)));
}

}  // namespace lamina::detail::sparse
