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

bool is_laid_out(const Buffer& buffer) { return buffer.strides.size() == buffer.axes.size(); }

// The dims go by descending `group_depth`, and then by the depth of their axes.
void lay_out(Flow& flow, Id id, FunctionRef<double(std::int64_t dim)> group_depth) {
  Buffer& buffer = flow.program.buffers[id];
  Axes order = axis_range(0, rank_of(buffer.axes));
  std::ranges::sort(order, {}, [&](std::int64_t dim) {
    return std::tuple(-group_depth(dim), -flow.axes[buffer.axes[dim]].depth, dim);
  });
  buffer.strides.resize(order.size());
  std::int64_t stride = 1;
  for (std::size_t i = order.size(); i-- > 0;) {
    if (buffer.storage != Storage::Constant && i + 2 == order.size() &&
        stride * element_bytes(buffer.dtype) % crowding_bytes == 0)
      stride += line_bytes / element_bytes(buffer.dtype);
    buffer.strides[order[i]] = stride;
    if (__builtin_mul_overflow(stride, flow.extent(buffer.axes[order[i]]), &stride) || stride > max_numel)
      fail_out_of_memory(max_numel * element_bytes(buffer.dtype));
  }
  if (const auto& window = flow.buffers[id].window)
    buffer.start.add(Affine::of(window->second), -buffer.strides[window->first]);
  if (buffer.storage == Storage::Constant) {
    buffer.slot = flow.program.constants.size();
    flow.program.constants.push_back(packed(flow.buffers[id].constant, order));
  }
}

// The axes of one side of a matrix stay together, so that one stride covers them. A sum over the tiles is read just
// once, so its innermost side is the one that an operand has contiguous, which the kernel then need not transpose.
void lay_out_matrices(Flow& flow, const Product& product, const Tiles* tiles) {
  const std::array matrices{&product.a, &product.b, &product.c};
  const auto side_of = [&](Axis axis) {
    return std::array{contains(product.a.axes(), axis), contains(product.b.axes(), axis),
                      contains(product.c.axes(), axis)};
  };
  const auto is_contiguous = [&](Axis axis) {
    return flow.program.locate(product.a).offset.factor_of(axis) +
               flow.program.locate(product.b).offset.factor_of(axis) ==
           1;
  };
  for (const Address* matrix : matrices) {
    const Id place = flow.buffers[matrix->buffer].place;
    const bool is_total = matrix == &product.c && tiles != nullptr && !contains(product.c.axes(), tiles->axis);
    const auto side_depth = [&](std::int64_t dim) {
      double depth = INFINITY;
      const Axes own = matrix->index[dim].axes();
      for (const Axis axis : product.axes)
        if (!own.empty() && side_of(axis) == side_of(own[0]))
          depth = std::min(depth, is_total && is_contiguous(axis) ? -HUGE_VAL : flow.axes[axis].depth);
      return depth;
    };
    if (!is_laid_out(flow.program.buffers[place])) lay_out(flow, place, side_depth);
    flow.program.buffers[matrix->buffer].strides = Strides(flow.program.buffers[place].strides);
  }
}

void lay_out_matrices_in(Flow& flow, const Block& block, const Tiles* tiles) {
  for (const Step& step : block) {
    if (const auto* product = std::get_if<Product>(&step.what)) lay_out_matrices(flow, *product, tiles);
    for (const Block* inner : blocks_of(step)) lay_out_matrices_in(flow, *inner, std::get_if<Tiles>(&step.what));
  }
}

}  // namespace

void lay_out_buffers(Flow& flow) {
  lay_out_matrices_in(flow, flow.program.steps, nullptr);
  for_each_access(flow.program, flow.program.steps, [&](const Address& address, Use) {
    const Id place = flow.buffers[address.buffer].place;
    if (!is_laid_out(flow.program.buffers[place])) lay_out(flow, place, [](std::int64_t) { return 0.0; });
    if (place != address.buffer) flow.program.buffers[address.buffer].strides = flow.program.buffers[place].strides;
  });
}

}  // namespace lamina::detail::compiler
