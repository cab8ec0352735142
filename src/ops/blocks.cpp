#include "src/ops/blocks.hpp"

#include <numeric>

#include "src/core/dtypes.hpp"
#include "src/core/lists.hpp"
#include "src/core/rounding.hpp"
#include "src/cpu/composites.hpp"
#include "src/cpu/parallel.hpp"
#include "src/cpu/shape.hpp"
#include "src/dispatch/trace_context.hpp"

namespace lamina::detail {
namespace {

// Enough to hide the cost of an op, while a few intermediates stay in the first two levels of cache.
constexpr std::int64_t block_elements = 4096;
// Two vectors of any dtype.
constexpr std::int64_t min_row_elements = 32;

// The positions of the free axes, as runs along one of them.
class Blocks {
 public:
  Blocks(const Shape& shape, std::int64_t free_rank) : free_(sublist(shape, 0, free_rank)) {
    std::int64_t row = numel_of(sublist(shape, 1));
    while (axis_ + 1 < free_rank && row > block_elements) row /= shape[++axis_];
    rows_ = std::max<std::int64_t>(block_elements / row, 1);
    per_line_ = ceil_div(shape[axis_], rows_);
  }

  std::int64_t count() const { return numel_of(sublist(free_, 0, axis_)) * per_line_; }

  Tensor part(const Tensor& whole, std::int64_t block) const {
    const Strides& strides = dense(whole).strides;
    Shape shape = whole.shape();
    const std::int64_t first = block % per_line_ * rows_;
    shape[axis_] = std::min(rows_, shape[axis_] - first);
    std::int64_t offset = first * strides[axis_];
    for (std::int64_t axis = axis_, rest = block / per_line_; axis-- > 0; rest /= std::exchange(shape[axis], 1))
      offset += rest % shape[axis] * strides[axis];
    return Dense::view(whole, shape, strides, offset);
  }

  // The first block shows the type of the result.
  Tensor assemble(FunctionRef<Tensor(std::int64_t block)> compute) const {
    const Tensor first = compute(0);
    Tensor result = Dense::empty(joined(free_, sublist(first.shape(), rank_of(free_))), first.dtype());
    host::parallel_for(count(), block_elements, [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t block = begin; block < end; ++block)
        host::copy_into(part(result, block), block == 0 ? first : compute(block));
    });
    return result;
  }

 private:
  Shape free_;
  std::int64_t axis_ = 0, rows_, per_line_;
};

}  // namespace

bool runs_eagerly_on_cpu(const Inputs& operands) {
  return tracing.capturing_layer == nullptr && tracing.innermost_watch == nullptr && tracing.nan_watch == nullptr &&
         std::ranges::all_of(operands, [](const Tensor& x) { return is_concrete(x) && x.device() == cpu; });
}

Tensor run_in_blocks(std::int64_t free_rank, const Inputs& operands, BlockFunction f) {
  const auto each = [&](const auto& map) { return list_of<TensorList>(operands, map); };
  if (free_rank == 0 || operands[0].numel() < min_blocked_elements || !runs_eagerly_on_cpu(operands) ||
      !dense(operands[0]).is_row_major)
    return f(each([](const Tensor& x) { return x; }));
  const Blocks blocks(operands[0].shape(), free_rank);
  return blocks.assemble(
      [&](std::int64_t block) { return f(each([&](const Tensor& x) { return blocks.part(x, block); })); });
}

Tensor normalise(host::Normalisation normalisation, const Axes& axes, FunctionRef<Tensor(const Tensor&)> f,
                 const Tensor& x, double eps) {
  const std::int64_t length = numel_of(picked(x.shape(), axes));
  if (x.numel() >= min_blocked_elements && length >= min_row_elements && length <= block_elements &&
      axes[0] + std::ssize(axes) == x.ndim() && runs_eagerly_on_cpu(Inputs::of(x))) {
    if (Tensor rows = host::normalised_rows(normalisation, x, length, eps); rows.defined()) return rows;
  }
  return in_blocks_along(axes, f, x);
}

Tensor of_positions(const Shape& shape, const Tensor& source, FunctionRef<Tensor(const Tensor&)> f) {
  const std::int64_t count = numel_of(shape);
  if (count < min_blocked_elements || !runs_eagerly_on_cpu(Inputs::of(source)))
    return reshape_to(f(iota({count}, 0, source.device())), shape);
  const auto compute = [&](std::int64_t block) {
    const Tensor positions = Dense::empty({std::min(block_elements, count - block * block_elements)}, int64);
    auto* const first = dense(positions).elements<std::int64_t>();
    std::iota(first, first + positions.numel(), block * block_elements);
    return f(positions);
  };
  return reshape_to(Blocks({count}, 1).assemble(compute), shape);
}

}  // namespace lamina::detail
