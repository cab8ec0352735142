#include <cmath>
#include <cstring>

#include "src/compiler/ir/elements.hpp"
#include "src/compiler/passes/costs.hpp"
#include "src/compiler/passes/passes.hpp"
#include "src/core/dtypes.hpp"
#include "src/core/memory.hpp"

namespace lamina::detail::compiler {
namespace {

Tensor packed(const Tensor& constant, const Axes& order) {
  Tensor view = Dense::view(constant, picked(constant.shape(), order), picked(dense(constant).strides, order));
  if (dense(view).is_row_major) return view;
  Tensor copy = Dense::empty(type_of(view));
  const std::size_t bytes = size_of(view.dtype());
  std::byte* next = dense(copy).data;
  all_elements(dense(view), [&](const std::byte* element) {
    std::memcpy(std::exchange(next, next + bytes), element, bytes);
    return true;
  });
  return copy;
}

// The dims go by descending `group_rank`, and then by the rank of their axes. Array padding keeps rows from causing
// conflict misses.
void lay_out(Schedule& schedule, Id id, FunctionRef<double(std::int64_t dim)> group_rank) {
  Buffer& buffer = schedule.buffers[id];
  Axes order = axis_range(0, rank_of(buffer.axes));
  std::ranges::sort(order, {}, [&](std::int64_t dim) {
    return std::tuple(-group_rank(dim), -schedule.nesting_rank(buffer.axes[dim]), dim);
  });
  buffer.strides.resize(order.size());
  std::int64_t stride = 1;
  for (std::size_t i = order.size(); i-- > 0;) {
    if (buffer.storage != Storage::Constant && i + 2 == order.size() &&
        stride * element_bytes(buffer.dtype) % conflict_bytes == 0)
      stride += line_bytes / element_bytes(buffer.dtype);
    buffer.strides[order[i]] = stride;
    if (__builtin_mul_overflow(stride, schedule.extent(buffer.axes[order[i]]), &stride) || stride > max_numel)
      fail_out_of_memory(max_numel * element_bytes(buffer.dtype));
  }
  if (buffer.window) buffer.start.add(Affine::of(buffer.window->origin), -buffer.strides[buffer.window->dim]);
  if (buffer.storage == Storage::Constant) {
    buffer.slot = schedule.constants.size();
    schedule.constants.push_back(packed(schedule.buffer_facts[id].constant, order));
  }
}

// The axes of one side of a matrix stay together, so that one stride covers them. A sum over the tiles is read just
// once, so its innermost side is the one that an operand has contiguous, which the kernel then need not transpose.
void lay_out_matrices(Schedule& schedule, const Product& product, const Tiles* tiles) {
  const std::array matrices{&product.a, &product.b, &product.c};
  const auto side_of = [&](Axis axis) {
    return std::array{contains(product.a.axes(), axis), contains(product.b.axes(), axis),
                      contains(product.c.axes(), axis)};
  };
  const auto is_contiguous = [&](Axis axis) {
    return schedule.locate(product.a).offset.factor_of(axis) + schedule.locate(product.b).offset.factor_of(axis) == 1;
  };
  for (const Address* matrix : matrices) {
    const Id allocation = schedule.buffers[matrix->buffer].allocation;
    const bool is_total = matrix == &product.c && tiles != nullptr && !contains(product.c.axes(), tiles->axis);
    const auto side_rank = [&](std::int64_t dim) {
      double rank = INFINITY;
      const Axes own = matrix->index[dim].axes();
      for (const Axis axis : product.axes)
        if (!own.empty() && side_of(axis) == side_of(own[0]))
          rank = std::min(rank, is_total && is_contiguous(axis) ? -HUGE_VAL : schedule.nesting_rank(axis));
      return rank;
    };
    if (!schedule.buffers[allocation].is_laid_out()) lay_out(schedule, allocation, side_rank);
    schedule.buffers[matrix->buffer].strides = Strides(schedule.buffers[allocation].strides);
  }
}

void lay_out_matrices_in(Schedule& schedule, const Block& block, const Tiles* tiles) {
  for (const Step& step : block) {
    if (const auto* product = std::get_if<Product>(&step.what)) lay_out_matrices(schedule, *product, tiles);
    for (const Block* inner : blocks_of(step)) lay_out_matrices_in(schedule, *inner, std::get_if<Tiles>(&step.what));
  }
}

}  // namespace

Schedule lay_out_buffers(Schedule schedule) {
  lay_out_matrices_in(schedule, schedule.steps, nullptr);
  for_each_access(schedule, schedule.steps, [&](const Address& address, Use) {
    const Id allocation = schedule.buffers[address.buffer].allocation;
    if (!schedule.buffers[allocation].is_laid_out()) lay_out(schedule, allocation, [](std::int64_t) { return 0.0; });
    if (allocation != address.buffer) schedule.buffers[address.buffer].strides = schedule.buffers[allocation].strides;
  });
  return schedule;
}

}  // namespace lamina::detail::compiler
